package config

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
	"time"

	"mcpgw/config/tree"
)

var continueFolder = folderOr("CONTINUE_GLOBAL_DIR", ".continue")

var continueClient = &client{
	userFiles:    []place{{continueFolder, "config.yaml"}, {continueFolder, "mcpServers/*.y*ml"}, {continueFolder, "mcpServers/*.json"}},
	projectFiles: []string{".continue/mcpServers/*.y*ml", ".continue/mcpServers/*.json"},
	ownLayout:    true,
	entries: func(r *reader, servers *tree.Node) []*tree.Node {
		entries := r.elements(servers)
		for _, entry := range entries {
			entry.Key = entry.Label()
			if name := entry.FirstSet("name", "uses"); name != nil {
				entry.Key = cmp.Or(name.Text, entry.Key)
			}
			entry.UserKey = ""
		}
		return entries
	},
	references: continueReferences,
	spellings: []spelling{
		{theirs: "uses", rewrite: refuse("only Continue can fetch a block")},
		{theirs: "connectionTimeout", ours: "startTimeout"},
		{theirs: "requestOptions", rewrite: rewriteContinueRequestOptions},
	},
	finish: func(t translation) {
		if options := t.def.section.file.root.Member("requestOptions"); options != nil && t.entry.FirstSet("url") != nil {
			options = options.Clone()
			options.RewriteTexts(func(text string) string { return continueReferences("", text) })
			rewriteContinueRequestOptions(t.reader, t.entry, options)
		}
		for permissions := range t.read(paths(place{continueFolder, "permissions.yaml"})...) {
			excluded := t.lookUp(permissions, "exclude")
			t.disableTools(t.entry, excluded, t.textList(excluded))
		}
	},
}

func isContinueList(_ *clientFile, servers *tree.Node) bool { return servers.Is(tree.List) }

var continueReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{\{\s*secrets\.\w+\s*\}\}|\$\{\{?`) })

// continueReferences takes ${{ secrets.NAME }} from the variable NAME. Any other
// ${{ … }} is left to fail when it is expanded.
func continueReferences(_, text string) string {
	return continueReference().ReplaceAllStringFunc(text, func(ref string) string {
		if _, name, isSecret := strings.Cut(ref, "."); isSecret {
			return "${" + strings.TrimSpace(strings.TrimSuffix(name, "}}")) + "}"
		} else if ref == "${" {
			return escapeReferences(ref)
		}
		return ref
	})
}

var continueRefusals = []spelling{
	{theirs: "proxy", rewrite: refuse("mcpgw takes its proxy from HTTPS_PROXY")},
	{theirs: "noProxy", rewrite: refuse("mcpgw takes the hosts that need no proxy from NO_PROXY")},
	{theirs: "extraBodyProperties", rewrite: refuse("mcpgw adds nothing to a request's body")},
	{theirs: "clientCertificate", rewrite: func(r *reader, _, certificate *tree.Node) {
		r.respell(certificate, []spelling{{theirs: "passphrase", rewrite: refuse("mcpgw reads only a key that is not encrypted")}})
	}},
	{theirs: "verifySsl", rewrite: func(r *reader, _, verify *tree.Node) {
		if r.isFalse(verify) {
			r.failf(verify, `cannot be honoured: mcpgw always checks the certificate; name its issuer in "caBundlePath"`)
		}
	}},
}

// rewriteContinueRequestOptions sets what the entry does not have yet.
func rewriteContinueRequestOptions(r *reader, entry, options *tree.Node) {
	r.members(options)
	r.respell(options, continueRefusals)
	for _, header := range r.members(options.Member("headers")) {
		if entry.Member("headers").Member(header.Key) == nil {
			r.addPair(entry, "headers", header.Key, header)
		}
	}
	durationIn(time.Second, "timeout")(r, entry, options.Member("timeout"))
	entry.SetDefault("tls.cert", options.Member("clientCertificate").Member("cert"))
	entry.SetDefault("tls.key", options.Member("clientCertificate").Member("key"))
	switch bundles := options.Member("caBundlePath"); {
	case !bundles.Is(tree.List):
		entry.SetDefault("tls.ca", bundles)
	case len(bundles.Children) == 1:
		entry.SetDefault("tls.ca", r.elements(bundles)[0])
	case len(bundles.Children) > 1:
		r.failf(bundles, "cannot be honoured: mcpgw reads one file of certificates; join them")
	}
}

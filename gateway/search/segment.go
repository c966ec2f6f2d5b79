package search

import (
	"cmp"
	"slices"
	"strings"

	"mcpgw/api/schema"
)

// A Doc is a tool or a resource.
type Doc struct {
	Name, Title, Description string
	Schema                   []byte // a tool's inputSchema, which may be absent or malformed
	Destructive              bool   // the tool's annotations say so
}

// A Segment is one server's analyzed documents. It is immutable.
type Segment struct {
	docs      []traits
	terms     []termList
	spellings []spelling
}

// traits is what ranking knows of a document besides its terms.
type traits struct {
	action     action
	many       bool // it is about several things, as list_issues is
	reverses   bool // its name has a word that turns the rest around, as navigate_back has
	deprecated bool
	hazard     *hazard // nil unless it may destroy something
}

// A termList holds the uses of one term on one server.
type termList struct {
	term      string
	postings  []posting // in document order
	topic     float32   // how much the server as a whole is about the term, 0 to 1
	nameShare float32   // the term's share of the server's name
}

// A posting is the use of one term in one document.
type posting struct {
	doc       int32
	strength  float32 // how much the document is about the term, 0 to 1
	nameShare float32 // the term's share of the document's name
}

// nameTerm returns the term for a whole name, which no word can collide with.
func nameTerm(name string) string { return "=" + lettersOf(name) }

// maxShortText limits the bytes read of a name, a summary or a server's description.
const maxShortText = 300

// An analyzer builds a Segment.
type analyzer struct {
	*vocabulary
	Segment
	termIndex   map[string]int     // the position of each term in terms
	cache       map[string][]token // the tokens of each written word
	hasSpelling map[string]bool    // the words in spellings
}

// Analyze reads one server's documents. It is the costly part of indexing.
func Analyze(server, description string, docs []Doc) *Segment {
	a := analyzer{
		vocabulary: loadVocabulary(),
		termIndex:  map[string]int{}, cache: map[string][]token{}, hasSpelling: map[string]bool{},
	}
	a.docs = make([]traits, len(docs))
	serverName := slices.DeleteFunc(a.read(server), func(t token) bool { return t.word == "mcp" || t.word == "server" })
	about := a.read(clip(description, maxShortText))
	a.addSpellings(serverName)

	names := make([][]token, len(docs))
	var summaryTokens, text []token // these and schemaWords are reused from one document to the next
	var schemaWords schemaText
	for i, doc := range docs {
		summaryText := clip(summary(doc.Description), maxShortText)
		summaryTokens = a.appendTokens(summaryTokens[:0], summaryText)
		text = a.appendTokens(text[:0], doc.Description)
		name := a.read(clip(doc.Name, maxShortText))
		a.docs[i] = a.traits(name, summaryTokens)
		names[i] = a.splitCompounds(name, text)
		a.docs[i].hazard = a.hazard(names[i], summaryText, doc.Destructive)
		schemaWords = schemaText{schemaWords.parameters[:0], schemaWords.enums[:0], schemaWords.details[:0]}
		a.readSchema(&schemaWords, schema.Parse(doc.Schema), 0)
		a.addField(i, names[i], nameWeight, 3)
		a.addField(i, a.read(doc.Title), titleWeight, 3)
		a.addField(i, summaryTokens, summaryWeight, 8)
		a.addField(i, text, descriptionWeight, 30)
		a.addField(i, schemaWords.parameters, parameterWeight, 8)
		a.addField(i, schemaWords.enums, enumWeight, 12)
		a.addField(i, schemaWords.details, detailWeight, 40)
		a.addField(i, serverName, serverWeight, 2)
		a.addField(i, about, aboutWeight, 12)
		if lettersOf(doc.Name) != "" {
			a.posting(i, nameTerm(doc.Name))
		}
		a.addSpellings(names[i])
		a.addSpellings(summaryTokens)
	}
	a.markDeprecated(docs, names)
	a.shareNames(names, serverName)
	a.finishTerms(serverName)
	segment := a.Segment // a copy, which does not keep the analyzer's maps alive
	return &segment
}

// finishTerms scales each strength to lie between 0 and 1, and works out what each term says about the server.
func (a *analyzer) finishTerms(serverName []token) {
	for i := range a.terms {
		list := &a.terms[i]
		var sum float32
		for j := range list.postings {
			p := &list.postings[j]
			p.strength /= p.strength + float32(saturation)
			sum += p.strength
		}
		list.topic = sum / (sum + 0.5 + float32(len(a.docs))/20)
	}
	for _, t := range serverName {
		if i, ok := a.termIndex[t.term]; ok {
			a.terms[i].nameShare += 1 / float32(len(serverName))
		}
	}
}

func (a *analyzer) read(text string) []token {
	return a.appendTokens(nil, text)
}

func (a *analyzer) appendTokens(tokens []token, text string) []token {
	for word := range words(text[:min(len(text), maxText)]) {
		read, ok := a.cache[word]
		if !ok {
			read = a.tokens(word)
			a.cache[word] = read
		}
		tokens = append(tokens, read...)
	}
	return tokens
}

// splitCompounds adds to a name those words of the description that the name runs together:
// "heapsnapshot" gains heap and snapshot.
func (v *vocabulary) splitCompounds(name, description []token) []token {
	for _, whole := range name {
		if len(whole.word) < 7 || v.known[whole.word] {
			continue
		}
		for _, part := range description {
			if n := len(part.word); n >= 3 && n <= len(whole.word)-3 &&
				(strings.HasPrefix(whole.word, part.word) || strings.HasSuffix(whole.word, part.word)) &&
				!slices.ContainsFunc(name, func(t token) bool { return t.term == part.term }) {
				name = append(name, part)
			}
		}
	}
	return name
}

// markDeprecated marks the deprecated tools. If one names a successor whose name
// contains its own, as read_text_file does read_file, the successor is ranked as
// if it had the shorter name.
func (a *analyzer) markDeprecated(docs []Doc, names [][]token) {
	positions := make(map[string]int, len(docs))
	for i, doc := range docs {
		positions[doc.Name] = i
	}
	for i, doc := range docs {
		notice, ok := deprecation(doc)
		a.docs[i].deprecated = ok
		for word := range strings.FieldsSeq(notice) {
			if next, ok := positions[strings.Trim(word, "`'\".,()")]; ok && next != i {
				if !slices.ContainsFunc(names[i], func(t token) bool { return !slices.Contains(names[next], t) }) {
					names[next] = names[i]
				}
				break
			}
		}
	}
}

// deprecation reports whether a tool calls itself deprecated, and returns what it says next.
func deprecation(doc Doc) (string, bool) {
	text := clip(doc.Description, 500)
	for _, mark := range []string{"DEPRECATED", "Deprecated", "(deprecated", "[deprecated", "@deprecated", "tool is deprecated"} {
		if _, notice, ok := strings.Cut(text, mark); ok {
			return notice, true
		}
	}
	return "", strings.Contains(strings.ToLower(doc.Title), "(deprecated)")
}

// schemaText holds the words of an input schema.
type schemaText struct{ parameters, enums, details []token }

func (a *analyzer) readSchema(s *schemaText, n *schema.Node, depth int) {
	if n == nil || depth > 3 {
		return
	}
	s.details = a.appendTokens(s.details, n.Get("description").Text())
	for _, value := range n.Get("enum").Items() {
		s.enums = a.appendTokens(s.enums, value.Text())
	}
	for name, property := range n.Get("properties").Members() {
		s.parameters = a.appendTokens(s.parameters, name)
		a.readSchema(s, property, depth+1)
	}
	for _, choice := range slices.Concat(n.Get("anyOf").Items(), n.Get("oneOf").Items(), n.Get("allOf").Items()) {
		a.readSchema(s, choice, depth+1)
	}
	a.readSchema(s, n.Get("items"), depth+1)
}

// addField counts the tokens of one field. Each counts for less in a field that is longer than usual.
func (a *analyzer) addField(doc int, tokens []token, weight, usualLength float64) {
	weight /= 1 - lengthDamping + lengthDamping*float64(len(tokens))/usualLength
	for _, t := range tokens {
		a.posting(doc, t.term).strength += float32(weight)
	}
}

// posting returns the entry of a term for doc, which must be the latest document.
func (a *analyzer) posting(doc int, term string) *posting {
	i, ok := a.termIndex[term]
	if !ok {
		i = len(a.terms)
		a.termIndex[term] = i
		a.terms = append(a.terms, termList{term: term})
	}
	list := &a.terms[i]
	if n := len(list.postings); n == 0 || list.postings[n-1].doc != int32(doc) {
		list.postings = append(list.postings, posting{doc: int32(doc)})
	}
	return &list.postings[len(list.postings)-1]
}

// addSpellings keeps words as corrections for typos.
func (a *analyzer) addSpellings(tokens []token) {
	for _, t := range tokens {
		if len(t.word) > 3 && !a.known[t.word] && !a.hasSpelling[t.word] {
			a.hasSpelling[t.word] = true
			a.spellings = append(a.spellings, newSpelling(t.word))
		}
	}
}

// shareNames divides each name among its terms. A prefix that the server puts
// on most of its tools says little about any one of them.
func (a *analyzer) shareNames(names [][]token, server []token) {
	uses := map[string]float64{}
	for _, name := range names {
		for _, t := range name {
			uses[t.term]++
		}
	}
	weight := func(t token) float64 {
		if slices.Contains(server, t) {
			return 0.1
		}
		return 1 - 0.9*min(1, (uses[t.term]-1)/float64(len(names)))
	}
	for doc, name := range names {
		var total float64
		for _, t := range name {
			total += weight(t)
		}
		for _, t := range name {
			postings := a.terms[a.termIndex[t.term]].postings
			i, _ := slices.BinarySearchFunc(postings, doc, func(p posting, doc int) int { return int(p.doc) - doc })
			postings[i].nameShare += float32(weight(t) / total)
		}
	}
}

// traits reads what a tool does from the first verb of its name, or else from the start of its summary.
func (v *vocabulary) traits(name, summary []token) traits {
	var t traits
	for i, word := range name {
		t.action = cmp.Or(t.action, v.actions[word.word])
		t.reverses = t.reverses || v.reverses[word.term]
		t.many = t.many || v.many[word.word] || i == len(name)-1 && plural(word.word)
	}
	for _, word := range summary[:min(len(summary), 2)] {
		t.action = cmp.Or(t.action, v.actionOf(word.word))
	}
	return t
}

// actionOf returns the effect of a verb as a description has it: "delete" or "deletes".
func (v *vocabulary) actionOf(verb string) action {
	return cmp.Or(v.actions[verb], v.actions[strings.TrimSuffix(verb, "s")])
}

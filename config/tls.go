package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"strings"

	"mcpgw/config/tree"
)

// tlsKeys are the keys of an entry's "tls". Each is the path of a PEM file.
var tlsKeys = []string{"ca", "cert", "key"}

// TLS holds the contents of an entry's PEM files. The zero value means the
// system's authorities and no client certificate.
type TLS struct {
	CA        string // authorities to trust besides the system's
	Cert, Key string // the client certificate
}

// ClientConfig returns a new configuration for the entry's connections.
func (t TLS) ClientConfig() *tls.Config {
	c := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(4)}
	if t.CA != "" {
		// The system's authorities stay, because a private server may log in at a public issuer.
		var err error
		if c.RootCAs, err = x509.SystemCertPool(); err != nil {
			c.RootCAs = x509.NewCertPool()
		}
		c.RootCAs.AppendCertsFromPEM([]byte(t.CA))
	}
	if pair, err := t.keyPair(); err == nil {
		c.Certificates = []tls.Certificate{pair}
	}
	return c
}

func (t TLS) keyPair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
}

// tls reads and checks the files that an entry's "tls" names.
func (r *reader) tls(n *tree.Node) TLS {
	r.checkOwnKeys(n, tlsKeys...)
	t := TLS{CA: r.pemFile(n.Member("ca")), Cert: r.pemFile(n.Member("cert")), Key: r.pemFile(n.Member("key"))}
	if t.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(t.CA)) {
		r.failf(n.Member("ca"), "that file holds no certificate")
	}
	if t.Key == "" {
		t.Key = t.Cert // one file may hold both
	}
	switch _, err := t.keyPair(); {
	case t.Key == "":
	case t.Cert == "":
		r.failf(n, `has a "key" but no "cert"`)
	case strings.Contains(t.Key, "ENCRYPTED PRIVATE KEY-----"), strings.Contains(t.Key, "Proc-Type: 4,ENCRYPTED"):
		r.failf(n, "the key has a passphrase; write a copy without one: openssl pkey -in KEY -out COPY")
	case err != nil:
		r.failf(n, `"cert" and "key" are not a certificate and its private key (%v)`, err)
	}
	return t
}

// pemFile returns the text of the file that n names, or "" if it names none. A
// fault leaves the path out, since the user may have written a key in its place.
func (r *reader) pemFile(n *tree.Node) string {
	const pemStart = "-----BEGIN "
	path := r.trimmed(n)
	if path == "" {
		return ""
	}
	text, err := r.readText(path)
	switch unreadable, ok := errors.AsType[*fs.PathError](err); {
	case strings.Contains(path, pemStart):
		r.failf(n, "must be the path of a PEM file, not its text")
	case ok:
		r.failToResolve(n, errors.New(unreadable.Err.Error()+"; a relative path starts at "+r.dir))
	case !strings.Contains(text, pemStart):
		r.failf(n, "is not a PEM file; convert DER or PKCS #12 with openssl")
	}
	return text
}

package puppetdb

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"strings"
	"time"
)

func (c Config) tls() (*tls.Config, error) {
	files := map[string][]byte{}
	for _, key := range []string{"cacert", "cert", "key"} {
		var err error
		if files[key], err = c.file(key); err != nil {
			return nil, err
		}
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if files["cacert"] != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(files["cacert"]) {
			return nil, c.invalid("cacert", "names a file that holds no certificate in PEM form.")
		}
	}
	if (files["cert"] == nil) != (files["key"] == nil) {
		return nil, c.invalid("cert", "and key go together. Give both, or neither.")
	}
	if files["cert"] != nil {
		pair, err := tls.X509KeyPair(files["cert"], files["key"])
		if err != nil {
			return nil, c.invalid("cert", "and key are not a certificate and its unencrypted key: "+err.Error()+".")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// allowingCommonName also accepts a certificate of the project's own authority that names the host
// only in its subject. Older Puppet authorities issued those, and Go alone refuses them.
func allowingCommonName(base *tls.Config, host string) *tls.Config {
	if base.RootCAs == nil {
		return base
	}
	config := base.Clone()
	config.InsecureSkipVerify = true // VerifyConnection takes its place.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: base.RootCAs, Intermediates: x509.NewCertPool(), DNSName: host}
		for _, issuer := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(issuer)
		}
		if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(leaf.Subject.CommonName, host) {
			options.DNSName = ""
		}
		_, err := leaf.Verify(options)
		return err
	}
	return config
}

// httpClient makes a connection for each request, so that a command is never lost on one that has
// gone stale. It follows no redirect, which would take the token elsewhere.
func (c Config) httpClient(secure *tls.Config) *http.Client {
	dialer, silence := net.Dialer{Timeout: c.timeout("connect_timeout")}, c.timeout("read_timeout")
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: secure, TLSHandshakeTimeout: dialer.Timeout,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dialer.DialContext(ctx, network, address)
				if err != nil {
					return nil, err
				}
				return impatient{conn, silence}, nil
			},
		},
	}
}

// impatient ends a connection on which nothing moves, however long a whole answer may take.
type impatient struct {
	net.Conn
	limit time.Duration
}

func (c impatient) Read(into []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // If it is closed, Read says so.
	return c.Conn.Read(into)
}

func (c impatient) Write(text []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // If it is closed, Write says so.
	return c.Conn.Write(text)
}

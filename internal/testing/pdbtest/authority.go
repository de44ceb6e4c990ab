package pdbtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Identity is a certificate and its key, as PEM.
type Identity struct {
	Cert, Key string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes an identity that can sign others.
func NewAuthority(t testing.TB) Identity {
	return Identity{}.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Puppet CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue signs a certificate for a server or a client.
func (authority Identity) Issue(t testing.TB, commonName string, dnsNames ...string) Identity {
	return authority.sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, DNSNames: dnsNames})
}

func (authority Identity) sign(t testing.TB, template *x509.Certificate) Identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	if authority.key == nil {
		authority = Identity{certificate: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	signed, err := x509.CreateCertificate(rand.Reader, template, authority.certificate, key.Public(), authority.key)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(signed)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return Identity{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), certificate: certificate, key: key,
	}
}

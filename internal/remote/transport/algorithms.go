package transport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

type algorithms struct{ Ciphers, KeyExchanges, MACs, HostKeys []string }

// algorithmFamily is one of the four lists that a client and a server agree on.
type algorithmFamily struct {
	option, keyword string
	// stock is offered by default, in this order. The extra ones must be asked for.
	stock, extra []string
}

func chooseAlgorithms(options target.Options, host *sshconfig.Host) (chosen algorithms, err error) {
	secure, legacy := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	// Ed25519 leads, as it is the cheapest for both sides. The SHA-1 forms trail, for old servers.
	hostKeys := slices.Concat([]string{ssh.KeyAlgoED25519, ssh.CertAlgoED25519v01, ssh.KeyAlgoECDSA256}, secure.HostKeys, []string{ssh.KeyAlgoRSA})
	keyExchanges := slices.Concat(secure.KeyExchanges, []string{"curve25519-sha256@libssh.org", ssh.InsecureKeyExchangeDH14SHA1})

	choose := func(family algorithmFamily, wanted []string) []string {
		names, familyErr := family.choose(wanted, host.Value(family.keyword))
		err = cmp.Or(err, familyErr)
		return names
	}
	chosen = algorithms{
		Ciphers:      choose(algorithmFamily{"encryption-algorithms", "ciphers", secure.Ciphers, legacy.Ciphers}, options.EncryptionAlgorithms),
		KeyExchanges: choose(algorithmFamily{"kex-algorithms", "kexalgorithms", keyExchanges, legacy.KeyExchanges}, options.KexAlgorithms),
		MACs:         choose(algorithmFamily{"mac-algorithms", "macs", secure.MACs, legacy.MACs}, options.MACAlgorithms),
		HostKeys:     choose(algorithmFamily{"host-key-algorithms", "hostkeyalgorithms", hostKeys, legacy.HostKeys}, options.HostKeyAlgorithms),
	}
	if slices.ContainsFunc(chosen.Ciphers, func(name string) bool { return strings.HasSuffix(name, "-cbc") }) {
		// x/crypto would agree to a CBC cipher with an encrypt-then-MAC mode, and then not speak it.
		isETM := func(name string) int { return strings.Count(name, "-etm@") }
		slices.SortStableFunc(chosen.MACs, func(a, b string) int { return cmp.Compare(isETM(a), isETM(b)) })
	}
	return chosen, err
}

// choose applies the inventory's list, or else the SSH configuration's. Names that only other
// clients know are dropped, as long as something is left.
func (f algorithmFamily) choose(wanted []string, configured string) ([]string, error) {
	source := f.option
	if len(wanted) == 0 {
		source, wanted = f.keyword+" in the SSH configuration", f.fromConfig(configured)
	}
	known := slices.Concat(f.stock, f.extra)
	var chosen []string
	for _, pattern := range wanted {
		candidates := known
		if pattern == "defaults" {
			candidates, pattern = f.stock, "*"
		}
		for _, name := range candidates {
			if sshconfig.Matches(name, []string{pattern}) && !slices.Contains(chosen, name) {
				chosen = append(chosen, name)
			}
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s leaves no supported algorithm; choose from %s", source,
			strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "))
	}
	return chosen, nil
}

func (f algorithmFamily) fromConfig(setting string) []string {
	if setting == "" {
		return []string{"defaults"}
	}
	names := strings.Split(strings.TrimLeft(setting, "+-^"), ",")
	switch setting[0] {
	case '+':
		return slices.Insert(names, 0, "defaults")
	case '^':
		return append(names, "defaults")
	case '-':
		return slices.DeleteFunc(slices.Clone(f.stock), func(name string) bool { return sshconfig.Matches(name, names) })
	}
	return names
}

package simulated

import (
	"fmt"
	"math/rand/v2"
)

// FactsSize is the least size of a target's facts as JSON.
const FactsSize = 50_000

// Facts are shaped like those of a Debian server with containers. They differ between targets,
// and are always the same for one.
func Facts(target int) []byte {
	random := rand.New(rand.NewPCG(uint64(target), 0))
	text := fmt.Appendf(nil, `{"clientcert":%q,"clientversion":"7.23.0","kernel":"Linux","kernelrelease":"6.1.0-%d-amd64",`+
		`"os":{"family":"Debian","name":"Debian","architecture":"amd64","release":{"major":"12","minor":"%d"}},`+
		`"processors":{"count":%d,"speed":"2.%d GHz"},"system_uptime":{"seconds":%d},"memory":{"system":{%s}}`,
		Name(target), random.IntN(40), random.IntN(12), 2<<random.IntN(5), random.IntN(100), random.IntN(1e8), space(random))

	text = fmt.Appendf(text, `,"networking":{"fqdn":%q,"interfaces":{"lo":{"ip":"127.0.0.1","mtu":65536}`, Name(target))
	for range 40 {
		ip := fmt.Sprintf("172.%d.%d.%d", 16+random.IntN(16), random.IntN(256), random.IntN(256))
		text = fmt.Appendf(text, `,"veth%07x":{"ip":%q,"mac":"02:42:%02x:%02x:%02x:%02x","mtu":1500,"netmask":"255.255.0.0",`+
			`"bindings":[{"address":%[2]q,"netmask":"255.255.0.0"}],"bindings6":[{"address":"fe80::%[7]x:%x","scope6":"link"}]}`,
			random.IntN(1<<28), ip, random.IntN(256), random.IntN(256), random.IntN(256), random.IntN(256),
			random.IntN(1<<16), random.IntN(1<<16))
	}
	text = fmt.Appendf(text, `}},"mountpoints":{"/":{"device":"/dev/vda1",%s}`, space(random))
	for range 60 {
		text = fmt.Appendf(text, `,"/var/lib/containers/%016x%016x/merged":{"device":"overlay","filesystem":"overlay",`+
			`"options":["rw","nosuid","nodev","relatime"],%s}`, random.Uint64(), random.Uint64(), space(random))
	}
	text = append(text, `},"packages":{"puppet-agent":{"version":"7.23.0-1","provider":"apt"}`...)
	for i := 0; len(text) < FactsSize; i++ {
		text = fmt.Appendf(text, `,"lib%x-%d":{"version":"%d.%d.%d-%d+deb12u%d","provider":"apt"}`,
			random.IntN(1<<24), i, random.IntN(10), random.IntN(40), random.IntN(20), random.IntN(5), random.IntN(9))
	}
	return append(text, "}}"...)
}

func space(random *rand.Rand) string {
	const gibibyte = 1 << 30
	size := gibibyte + random.Int64N(500*gibibyte)
	used := random.Int64N(size)
	return fmt.Sprintf(`"size":"%d GiB","size_bytes":%d,"used":"%d GiB","used_bytes":%d,"available":"%d GiB","available_bytes":%d,"capacity":"%d%%"`,
		size/gibibyte, size, used/gibibyte, used, (size-used)/gibibyte, size-used, 100*used/size)
}

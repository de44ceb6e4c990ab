package puppet

import (
	"path/filepath"
	"sync"
)

// spareResourceAPI is this machine's Resource API, which is plain Ruby. It is lent to proxies that
// have none, as a distribution's agent comes without it. The bundle is empty if there is none here.
var spareResourceAPI = sync.OnceValues(func() (Bundle, error) {
	for _, pattern := range []string{
		"/opt/puppetlabs/puppet/lib/ruby/vendor_gems/gems/puppet-resource_api-*/lib",
		"/opt/puppetlabs/puppet/lib/ruby/vendor_ruby",
		"/usr/lib/ruby/vendor_ruby",
		"/usr/share/gems/gems/puppet-resource_api-*/lib",
		"/var/lib/gems/*/gems/puppet-resource_api-*/lib",
	} {
		found, _ := filepath.Glob(pattern + "/puppet/resource_api") // The patterns are valid.
		if len(found) > 0 {
			return packResourceAPI(found[len(found)-1])
		}
	}
	return nil, nil
})

// packResourceAPI lays the library out so that the bundle's directory is its load path.
func packResourceAPI(dir string) (Bundle, error) {
	var list listing
	for _, suffix := range []string{"", ".rb"} {
		if err := list.add("puppet/resource_api"+suffix, dir+suffix, nil); err != nil {
			return nil, err
		}
	}
	return keepAll([][]entry{list.entries}, InMemory)
}

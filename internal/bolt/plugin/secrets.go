package plugin

import (
	"maps"
	"slices"
	"sync"

	"github.com/rivet/rivet/internal/data"
)

// secrets are the strings that secret plugins have answered with.
type secrets struct {
	mutex sync.RWMutex
	known map[string]bool
}

// givesSecrets leaves out env_var and the like, most of whose answers an operator wants to see.
func (r *Resolver) givesSecrets(name string) bool {
	if name == "pkcs7" || name == "prompt" || name == "vault" {
		return true
	}
	_, err := r.HookTask(name, decryptHook)
	return err == nil
}

func (s *secrets) add(answer any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.known == nil {
		s.known = map[string]bool{}
	}
	eachString(answer, func(text string) { s.known[text] = true })
}

// SecretsIn lists the strings in resolved values that a secret plugin supplied.
func (r *Resolver) SecretsIn(values ...any) []string {
	r.secrets.mutex.RLock()
	defer r.secrets.mutex.RUnlock()
	if len(r.secrets.known) == 0 {
		return nil
	}
	found := map[string]bool{}
	eachString(values, func(text string) {
		if r.secrets.known[text] {
			found[text] = true
		}
	})
	return slices.Sorted(maps.Keys(found))
}

func eachString(value any, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case []any:
		for _, item := range value {
			eachString(item, visit)
		}
	case data.Map:
		for _, item := range value {
			eachString(item, visit)
		}
	}
}

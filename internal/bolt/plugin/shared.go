package plugin

import "context"

// Answers holds what plugins have answered in one run, so that every worker sees the same values
// and nobody is asked twice. A digest stands for a reference. Values may be secrets.
type Answers interface {
	// Get reports whether there is an answer, which may be nil.
	Get(ctx context.Context, digest string) (value any, found bool, err error)
	// Put keeps value unless there is an answer already, and returns the one that is kept.
	Put(ctx context.Context, digest string, value any) (kept any, err error)
}

// answer asks a plugin unless the run has its answer. The error is that of Config.Answers, which
// may pass; the plugin's own is part of the answer, and is not shared.
func (r *Resolver) answer(ctx context.Context, key string, asked request) (known answer, err error) {
	shared := r.config.Answers
	if shared != nil {
		var found bool
		if known.value, found, err = shared.Get(ctx, key); found || err != nil {
			return known, err
		}
	}
	// An answer that could not be kept is offered again, so that a prompt is not repeated.
	known, found := r.unshared[key]
	if !found {
		known.value, known.err = r.askCached(ctx, asked)
	}
	if shared != nil && known.err == nil {
		r.unshared[key] = known
		if known.value, err = shared.Put(ctx, key, known.value); err == nil {
			delete(r.unshared, key)
		}
	}
	return known, err
}

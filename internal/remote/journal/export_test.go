package journal

// Crowd makes the Runner share its memory with that many other operations.
func (r *Runner) Crowd(others int64) { r.sinks.Add(others) }

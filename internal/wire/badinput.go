package wire

// BadInput is the error of a workflow's input that cannot be decoded. Temporal would fail that
// workflow before it had a record or a label, so Rivet's converter calls Defer instead.
type BadInput struct {
	Err error
	// Defer leaves the error in the input, for the workflow to fail with.
	Defer func()
}

func (b *BadInput) Error() string { return b.Err.Error() }
func (b *BadInput) Unwrap() error { return b.Err }

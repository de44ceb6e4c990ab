package record

import "fmt"

// Temporal identifies the Temporal that has a run's workflow.
type Temporal struct {
	Local bool `json:"local,omitempty"`
	// Address is a cluster's as it was given, or the machine and state directory of a local server.
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	// NamespaceID tells clusters apart, by whatever address each is reached.
	NamespaceID string `json:"namespace_id,omitempty"`
}

// Is reports whether two are the same Temporal.
func (t Temporal) Is(other Temporal) bool {
	if t.NamespaceID != "" {
		return t.NamespaceID == other.NamespaceID
	}
	return t == other
}

func (t Temporal) String() string {
	if t.Local {
		return "the local server of " + t.Address
	}
	return fmt.Sprintf("the namespace %q at %s", t.Namespace, t.Address)
}

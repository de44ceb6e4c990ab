package home

// ProjectHeader carries a Project, as JSON, with each of a client's calls to Temporal. That
// channel has mutual TLS, and the header is repeated to a server that has been started anew.
const ProjectHeader = "rivet-project-bin"

// Project is what the server needs in order to show a project's runs. The server has none of its
// callers' environment, and keeps this in memory alone.
type Project struct {
	Dir      string `json:"dir"`
	StoreURL string `json:"store_url,omitempty"`
	StoreKey string `json:"store_key,omitempty"`
}

package target

// Options are the settings of the transports, under Bolt's names.
// A zero value or nil means that the user did not set it, so the default applies.
type Options struct {
	Host     string `json:"host,omitempty"`
	Port     int    `json:"port,omitempty"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`

	// PrivateKey is a path; KeyData is the key itself.
	PrivateKey string `json:"private-key,omitempty"`
	KeyData    string `json:"key-data,omitempty"`

	HostKeyCheck *bool `json:"host-key-check,omitempty"`
	// HostKeys are trusted public keys in authorized_keys form. They replace known_hosts.
	HostKeys []string `json:"host-keys,omitempty"`
	// AcceptNewHostKey records a first-seen key in known_hosts. A changed key is still refused.
	AcceptNewHostKey bool `json:"accept-new-host-key,omitempty"`

	ConnectTimeout int    `json:"connect-timeout,omitempty"` // seconds
	LoadConfig     *bool  `json:"load-config,omitempty"`
	ProxyJump      string `json:"proxyjump,omitempty"`
	TTY            bool   `json:"tty,omitempty"`
	LoginShell     string `json:"login-shell,omitempty"`

	EncryptionAlgorithms []string `json:"encryption-algorithms,omitempty"`
	HostKeyAlgorithms    []string `json:"host-key-algorithms,omitempty"`
	KexAlgorithms        []string `json:"kex-algorithms,omitempty"`
	MACAlgorithms        []string `json:"mac-algorithms,omitempty"`

	NativeSSH  bool     `json:"native-ssh,omitempty"`
	SSHCommand []string `json:"ssh-command,omitempty"`
	BatchMode  *bool    `json:"batch-mode,omitempty"`

	// ServiceURL is Docker's. ShellCommand is shell text, to which a container's command is added.
	ServiceURL   string `json:"service-url,omitempty"`
	ShellCommand string `json:"shell-command,omitempty"`

	RunAs          string   `json:"run-as,omitempty"`
	RunAsCommand   []string `json:"run-as-command,omitempty"`
	SudoExecutable string   `json:"sudo-executable,omitempty"`
	SudoPassword   string   `json:"sudo-password,omitempty"`

	Tmpdir    string `json:"tmpdir,omitempty"`
	ScriptDir string `json:"script-dir,omitempty"`
	Cleanup   *bool  `json:"cleanup,omitempty"`
	// Interpreters maps an extension, with its dot, to a command.
	Interpreters map[string][]string `json:"interpreters,omitempty"`

	// RunOn names a device's proxy.
	RunOn string `json:"run-on,omitempty"`
}

package config

// Secrets masks the secret values of a config. A nil Secrets masks nothing.
type Secrets struct{}

package config

// Globs is a list of name patterns.
type Globs []string

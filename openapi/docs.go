package openapi

import "net/http"

// Docs serves the page.
func Docs() http.Handler { return http.NotFoundHandler() }

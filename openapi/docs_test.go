package openapi

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func fetch(target string, header http.Header) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	r.Header = header
	Docs().ServeHTTP(w, r)
	return w
}

func TestThePageLoadsOnlyItsOwnFilesByRelativeURLs(t *testing.T) {
	index := fetch("/docs", nil)
	if csp := index.Header().Get("Content-Security-Policy"); !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
		t.Errorf("the policy is %q", csp)
	}
	links := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(index.Body.String(), -1)
	if len(links) == 0 {
		t.Fatal("the page loads nothing")
	}
	for _, link := range links {
		unzipped, zipped := fetch("/"+link[1], nil), fetch("/"+link[1], http.Header{"Accept-Encoding": {"gzip"}})
		body := zipped.Body.Bytes()
		if zipped.Header().Get("Content-Encoding") == "gzip" {
			body, _ = gunzip(body)
		}
		if unzipped.Code != http.StatusOK || unzipped.Body.String() != string(body) {
			t.Errorf("%s: status %d, or it differs with gzip", link[1], unzipped.Code)
		}
		if again := fetch("/"+link[1], http.Header{"If-None-Match": {unzipped.Header().Get("ETag")}}); again.Code != http.StatusNotModified {
			t.Errorf("%s was sent again, with status %d", link[1], again.Code)
		}
	}
}

func TestATrailingSlashLeadsBackWithinThePrefix(t *testing.T) {
	if got := fetch("/docs/?server=demo", nil).Header().Get("Location"); got != "../docs?server=demo" {
		t.Errorf("it leads to %q", got)
	}
}

func TestAnUnknownFileGetsAnEnvelope(t *testing.T) {
	if got := fetch("/docs/../docs.go", nil); got.Code != http.StatusNotFound || !strings.Contains(got.Body.String(), `"NOT_FOUND"`) {
		t.Errorf("%d %s", got.Code, got.Body)
	}
}

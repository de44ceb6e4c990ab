package daemon

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

// guard admits to the Web UI only a browser that has followed the owner's link.
type guard struct {
	token      string
	cookieName string
	next       http.Handler
}

func newGuard(record home.Record, next http.Handler) guard {
	// Browsers share cookies between ports, so each project needs its own name.
	digest := sha256.Sum256([]byte(record.Dir))
	return guard{token: record.UIToken, cookieName: fmt.Sprintf("rivet-%x", digest[:6]), next: next}
}

func (g guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Referrer-Policy", "same-origin")
	switch {
	case !fromOwnPage(r):
		http.Error(w, "This Web UI answers only its own pages, on "+home.Host+".", http.StatusForbidden)
	case g.isToken(r.URL.Query().Get(home.TokenParameter)):
		g.signIn(w, r)
	case g.signedIn(r):
		g.next.ServeHTTP(w, r)
	default:
		http.Error(w, "Run 'starter ui' in the project, and open the link that it prints.", http.StatusUnauthorized)
	}
}

// fromOwnPage refuses other sites, and names rebound to loopback. Any port will do in Host, so
// that the UI works through an SSH tunnel.
func fromOwnPage(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	origin := r.Header.Get("Origin")
	return (host == home.Host || host == "localhost") && (origin == "" || origin == "http://"+r.Host)
}

func (g guard) isToken(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(g.token)) == 1
}

func (g guard) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookieName)
	return err == nil && g.isToken(cookie.Value)
}

// signIn moves the token from the address bar to a cookie.
func (g guard) signIn(w http.ResponseWriter, r *http.Request) {
	// Strict would withhold the cookie from this redirect when the link was on another page.
	http.SetCookie(w, &http.Cookie{Name: g.cookieName, Value: g.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	landing := "/" + strings.TrimLeft(r.URL.EscapedPath(), "/")
	query := r.URL.Query()
	query.Del(home.TokenParameter)
	if len(query) > 0 {
		landing += "?" + query.Encode()
	}
	w.Header().Set("Location", landing)
	w.WriteHeader(http.StatusSeeOther)
}

package webui

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rivet/rivet/internal/temporal/localserver"
)

// Guard admits only a browser that has shown the token.
type Guard struct {
	Token string
	// Name tells this server from others, as browsers share cookies between ports.
	Name string
	// Local is set for the local server, whose owner signs in by a link. Others get a form.
	Local bool
	// Secure keeps the cookie to HTTPS.
	Secure bool
	Next   http.Handler
}

func (g Guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Referrer-Policy", "same-origin")
	switch {
	case g.Local && !fromOwnPage(r):
		http.Error(w, "This Web UI answers only its own pages, on 127.0.0.1.", http.StatusForbidden)
	case g.isToken(g.offered(w, r)):
		g.signIn(w, r)
	case g.signedIn(r):
		g.Next.ServeHTTP(w, r)
	case g.Local:
		http.Error(w, "Run 'starter ui' in the project, and open the link that it prints.", http.StatusUnauthorized)
	default:
		writePage(w, http.StatusUnauthorized, "sign-in", r.Method == http.MethodPost)
	}
}

// fromOwnPage refuses other sites, and names rebound to loopback. Any port will do in Host, so
// that the UI works through an SSH tunnel.
func fromOwnPage(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	origin := r.Header.Get("Origin")
	return (host == "127.0.0.1" || host == "localhost") && (origin == "" || origin == "http://"+r.Host)
}

func (g Guard) offered(w http.ResponseWriter, r *http.Request) string {
	if g.Local || r.Method != http.MethodPost {
		return r.URL.Query().Get(localserver.TokenParameter)
	}
	const maxForm = 4 << 10
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	return strings.TrimSpace(r.PostFormValue("token"))
}

func (g Guard) isToken(text string) bool {
	return text != "" && subtle.ConstantTimeCompare([]byte(text), []byte(g.Token)) == 1
}

func (g Guard) cookieName() string {
	digest := sha256.Sum256([]byte(g.Name))
	return fmt.Sprintf("rivet-%x", digest[:6])
}

func (g Guard) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookieName())
	if err != nil {
		return false
	}
	token, err := url.QueryUnescape(cookie.Value)
	return err == nil && g.isToken(token)
}

// signIn moves the token from the address bar, or the form, to a cookie.
func (g Guard) signIn(w http.ResponseWriter, r *http.Request) {
	// Strict would withhold the cookie from this redirect when the link was on another page.
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName(), Value: url.QueryEscape(g.Token), Path: "/", HttpOnly: true, Secure: g.Secure, SameSite: http.SameSiteLaxMode,
	})
	landing := "/" + strings.TrimLeft(r.URL.EscapedPath(), "/")
	query := r.URL.Query()
	query.Del(localserver.TokenParameter)
	if len(query) > 0 {
		landing += "?" + query.Encode()
	}
	w.Header().Set("Location", landing)
	w.WriteHeader(http.StatusSeeOther)
}

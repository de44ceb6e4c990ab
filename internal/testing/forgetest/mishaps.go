package forgetest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
)

// Mishap answers a request, or leaves it to next.
type Mishap func(w http.ResponseWriter, r *http.Request, next http.Handler)

// On limits a mishap to the requests whose path or query holds the text.
func On(text string, mishap Mishap) Mishap {
	return when(func(r *http.Request) bool { return strings.Contains(r.URL.RequestURI(), text) }, mishap)
}

// Times limits a mishap to the first requests that reach it.
func Times(count int32, mishap Mishap) Mishap {
	var seen atomic.Int32
	return when(func(*http.Request) bool { return seen.Add(1) <= count }, mishap)
}

// RequireToken refuses a request whose Authorization is anything else.
func RequireToken(token string) Mishap {
	return when(func(r *http.Request) bool { return r.Header.Get("Authorization") != token }, Status(http.StatusUnauthorized))
}

func when(applies func(*http.Request) bool, mishap Mishap) Mishap {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if applies(r) {
			mishap(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// Status answers with an error, such as 429, and lets the client ask again at once.
func Status(status int) Mishap {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "0")
		refuse(w, status)
	}
}

// RedirectTo sends the client to the same path on another server.
func RedirectTo(url string) Mishap {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, url+r.URL.RequestURI(), http.StatusFound)
	}
}

// Cut closes the connection halfway through the answer.
func Cut(w http.ResponseWriter, r *http.Request, next http.Handler) {
	Rewrite(func(body []byte) []byte { return body[:len(body)/2] })(w, r, next)
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// Rewrite changes an answer's body, and keeps its headers.
func Rewrite(change func(body []byte) []byte) Mishap {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(change(whole.Body.Bytes()))
	}
}

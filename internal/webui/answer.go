package webui

import (
	"net/http"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
)

// serveAnswer approves or rejects exactly what the page showed. Only the local server takes it,
// whose token controls runs in any case.
func serveAnswer(v *visit, w http.ResponseWriter, r *http.Request) error {
	const maxForm = 64 << 10
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	signal, review := r.PostFormValue("answer"), v.run.Review
	answer := wire.Answer{
		By:      strings.TrimSpace(r.PostFormValue("by")),
		Comment: wire.Shorten(r.PostFormValue("comment"), wire.MaxRemark),
		Plan:    r.PostFormValue("digest"),
	}
	switch {
	case answer.By == "" || (signal != wire.SignalApprove && signal != wire.SignalReject):
		return fault.New(fault.Usage, "Give your name, and choose Approve or Reject.")
	case review == nil || review.Plan.Digest != answer.Plan:
		return fault.New(fault.Usage, "The changes that you read are no longer waiting for an answer, so yours was not sent.")
	}
	const maxName = 100
	answer.By = wire.Shorten(answer.By, maxName) + " (in the Web UI)"
	if err := v.Engine.Signal(r.Context(), engine.Ref{WorkflowID: review.WorkflowID}, signal, answer); err != nil {
		return err
	}
	http.Redirect(w, r, v.link("sent", answer.Plan), http.StatusSeeOther)
	return nil
}

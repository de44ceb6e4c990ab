package plugin

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
)

type sharedAnswers struct {
	kept    map[string]any
	putFail error
}

func (s *sharedAnswers) Get(_ context.Context, digest string) (any, bool, error) {
	value, found := s.kept[digest]
	return value, found, nil
}

func (s *sharedAnswers) Put(_ context.Context, digest string, value any) (any, error) {
	if _, found := s.kept[digest]; !found && s.putFail == nil {
		s.kept[digest] = value
	}
	return s.kept[digest], s.putFail
}

var secret = data.Map{"_plugin": "prompt", "message": "Secret"}

func typing(shared Answers, asked *int) *Resolver {
	return NewResolver(Config{Answers: shared, Prompt: func(context.Context, string) (string, error) {
		*asked++
		return fmt.Sprint("reply ", *asked), nil
	}})
}

func TestWorkersShareAnAnswer(t *testing.T) {
	shared, asked := &sharedAnswers{kept: map[string]any{}}, 0
	for range 2 {
		value, err := typing(shared, &asked).Resolve(t.Context(), secret)
		require.NoError(t, err)
		assert.Equal(t, "reply 1", value)
	}
}

func TestTheFirstAnswerWinsARace(t *testing.T) {
	shared := &sharedAnswers{kept: map[string]any{}}
	slow := NewResolver(Config{Answers: shared, Prompt: func(ctx context.Context, _ string) (string, error) {
		_, err := typing(shared, new(int)).Resolve(ctx, secret)
		return "late", err
	}})
	value, err := slow.Resolve(t.Context(), secret)
	require.NoError(t, err)
	assert.Equal(t, "reply 1", value)
}

func TestAnOutageIsNotRememberedAndRepeatsNoPrompt(t *testing.T) {
	outage := errors.New("the store is down")
	shared, asked := &sharedAnswers{kept: map[string]any{}, putFail: outage}, 0
	resolver := typing(shared, &asked)
	_, err := resolver.Resolve(t.Context(), secret)
	require.ErrorIs(t, err, outage)

	shared.putFail = nil
	value, err := resolver.Resolve(t.Context(), secret)
	require.NoError(t, err)
	assert.Equal(t, "reply 1", value)
	assert.Len(t, shared.kept, 1)
}

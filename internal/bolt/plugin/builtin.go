package plugin

import (
	"context"
	"os"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

func envVar(_ context.Context, asked request) (any, error) {
	var args struct {
		Var      string `json:"var"`
		Default  any    `json:"default"`
		Optional bool   `json:"optional"`
		JSON     bool   `json:"json"`
	}
	if err := asked.decode(&args); err != nil {
		return nil, err
	}
	if args.Var == "" {
		return nil, asked.lacks("var")
	}
	text, set := os.LookupEnv(args.Var)
	switch {
	case !set && args.Default == nil && !args.Optional:
		return nil, fault.New(fault.Validation, "The environment variable %s is not set. Set it, or give its env_var reference "+
			"a default or `optional: true`.", args.Var)
	case !set:
		return args.Default, nil
	case !args.JSON:
		return text, nil
	}
	var parsed any
	if data.Decode([]byte(text), &parsed) != nil { // the parser's error would quote part of a secret
		return nil, asked.failed("the environment variable %s is not valid JSON. Mend it, or remove `json: true`", args.Var)
	}
	return parsed, nil
}

func (r *Resolver) prompt(ctx context.Context, asked request) (any, error) {
	var args struct {
		Message string `json:"message"`
	}
	if err := asked.decode(&args); err != nil {
		return nil, err
	}
	if args.Message == "" {
		return nil, asked.lacks("message")
	}
	if r.config.Prompt == nil {
		return nil, asked.failed("there is no terminal on which to ask %q. Use env_var or pkcs7 for unattended runs", args.Message)
	}
	reply, err := r.config.Prompt(ctx, args.Message)
	if err != nil {
		return nil, asked.failed("could not ask %q: %v", args.Message, err)
	}
	return reply, nil
}

func (r *Resolver) yaml(_ context.Context, asked request) (any, error) {
	var args struct {
		Filepath string `json:"filepath"`
	}
	if err := asked.decode(&args); err != nil {
		return nil, err
	}
	if args.Filepath == "" {
		return nil, asked.lacks("filepath")
	}
	document, err := yamlfile.Load(r.projectPath(args.Filepath), r.config.Warn)
	if err != nil {
		return nil, asked.failed("%v", err)
	}
	return document.Value, nil
}

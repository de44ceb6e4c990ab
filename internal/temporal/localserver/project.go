package localserver

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc"

	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

// TokenParameter carries the Web UI's token in a link.
const TokenParameter = home.TokenParameter

// Project is a project with its store.
type Project = home.Project

// Introduce has a connection tell the server of its project, so that the Web UI can show its runs.
func Introduce(project Project) grpc.DialOption {
	text, _ := json.Marshal(project) // It has only strings.
	return grpc.WithPerRPCCredentials(introduction{home.ProjectHeader: string(text)})
}

type introduction map[string]string

func (i introduction) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return i, nil
}

func (introduction) RequireTransportSecurity() bool { return true }

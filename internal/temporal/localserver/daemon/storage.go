package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

const (
	// storageFormat goes up, with a migration, whenever Temporal's SQLite schema changes.
	storageFormat = 1

	// Temporal puts this name in a URI unescaped, so it is relative to the working directory.
	databaseName = home.Database
	retention    = 30 * 24 * time.Hour
)

func database() *config.SQL {
	return &config.SQL{
		PluginName:   sqliteplugin.PluginName,
		DatabaseName: databaseName,
		ConnectAttributes: map[string]string{
			"mode": "rw", "journal_mode": "wal", "synchronous": "full", "busy_timeout": "10000",
		},
	}
}

func prepareStorage(dir home.Dir) error {
	if err := checkFormat(dir); err != nil {
		return err
	}
	if _, err := os.Stat(dir.Path(databaseName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := createDatabase(dir); err != nil {
		return fmt.Errorf("creating %s: %w", dir.Path(databaseName), err)
	}
	return nil
}

func checkFormat(dir home.Dir) error {
	path := dir.Path(home.Format)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return dir.WriteFile(path, fmt.Appendln(nil, storageFormat))
	} else if err != nil {
		return err
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%s should hold a number; restore it, or remove %s to drop the run history and schedules", path, dir)
	}
	if format > storageFormat {
		return fmt.Errorf("%s was written by a newer Rivet (storage format %d; this one reads %d); upgrade Rivet", dir, format, storageFormat)
	}
	return nil
}

// createDatabase builds a draft with no journal, which is quick, and then moves it into place.
// Writing the namespace here spares the first run a wait for Temporal's namespace cache.
func createDatabase(dir home.Dir) error {
	draft := database()
	draft.DatabaseName += ".new"
	draft.ConnectAttributes = map[string]string{"mode": "rwc", "journal_mode": "off", "synchronous": "off"}
	for _, leftover := range []string{draft.DatabaseName, databaseName + "-wal", databaseName + "-shm"} {
		if err := os.RemoveAll(dir.Path(leftover)); err != nil {
			return err
		}
	}
	if err := sqlite.SetupSchema(draft); err != nil {
		return err
	}
	attributes := map[string]enums.IndexedValueType{}
	for _, name := range localserver.SearchAttributes() {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, localserver.Namespace, false, attributes)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	if err := sqlite.CreateNamespaces(draft, namespace); err != nil {
		return err
	}
	return dir.Install(dir.Path(draft.DatabaseName), dir.Path(databaseName))
}

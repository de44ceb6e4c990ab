package cli

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/backup"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
)

func stateCommand(a *app) *cobra.Command {
	return noun("state", "Back up and restore Rivet's state, and change its key", backupCommand(a), restoreCommand(a), rotateKeyCommand(a))
}

// inProject makes a command's RunE of what needs only the project.
func (a *app) inProject(do func(ctx context.Context, at *site.Site, arguments []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		at, err := a.project()
		if err != nil {
			return err
		}
		return do(command.Context(), at, arguments)
	}
}

func backupCommand(a *app) *cobra.Command {
	var withoutKey bool
	command := &cobra.Command{
		Use: "backup FILE", Short: "Copy the store and the local Temporal to one file, while runs go on",
		Example: "  starter state backup /backups/rivet.zip", Args: takes("FILE"),
		RunE: a.inProject(func(ctx context.Context, at *site.Site, arguments []string) error {
			taken, err := backup.Take(ctx, at, arguments[0], !withoutKey)
			if err != nil {
				return err
			}
			if onCluster, _ := a.onCluster(); onCluster { // A fault in those settings does not spoil the backup.
				a.warn("The backup does not have the Temporal cluster's runs and schedules.")
			}
			if a.wantsJSON() {
				return render.JSON(a.out, taken)
			}
			key := "It does not have the store's key, which a restore needs."
			if taken.HasKey {
				key = "It has the store's key, so keep it as you keep your secrets."
			}
			fmt.Fprintf(a.out, "Wrote %s. %s\n", render.Line(arguments[0]), key)
			return nil
		}),
	}
	command.Flags().BoolVar(&withoutKey, "without-key", false, "leave out the store's key, which you keep elsewhere")
	return command
}

func restoreCommand(a *app) *cobra.Command {
	var force, check bool
	command := &cobra.Command{
		Use: "restore FILE", Short: "Check a backup, and put it in place",
		Example: "  starter state restore /backups/rivet.zip --check\n  starter state restore /backups/rivet.zip", Args: takes("FILE"),
		RunE: a.inProject(func(ctx context.Context, at *site.Site, arguments []string) error {
			mode, verdict := backup.Fill, "Restored the backup of %s, with %s.\n"
			if check {
				mode, verdict = backup.CheckOnly, "The backup of %s can be restored. It has %s.\n"
			} else if force {
				mode = backup.Replace
			}
			var found backup.Contents
			restore := func() (err error) {
				found, err = backup.Restore(ctx, at, arguments[0], mode)
				return err
			}
			var err error
			if mode == backup.Replace {
				err = a.withoutCourier(ctx, at, restore)
			} else {
				err = restore()
			}
			if err != nil {
				return err
			}
			if len(found.OpenRuns) > 0 && time.Since(found.TakenAt) > journal.Memory {
				a.warn("The backup is older than the journals on targets, so its open runs could repeat changes. Cancel them with `starter run cancel`.")
			}
			if a.warnOfDamage(found.Tally); a.wantsJSON() {
				return render.JSON(a.out, found)
			}
			fmt.Fprintf(a.out, verdict, render.Time(found.TakenAt), wire.Plural(len(found.OpenRuns), "open run"))
			if found.SetAside != "" {
				fmt.Fprintf(a.out, "The state that it replaced is in %s.\n", render.Line(found.SetAside))
			}
			if !check && len(found.OpenRuns) > 0 {
				fmt.Fprintln(a.out, "What they did on targets after the backup is not repeated, and may show as unknown. To go on:")
				for _, id := range found.OpenRuns {
					fmt.Fprintln(a.out, "  starter run attach", render.Line(id))
				}
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "move the present state aside")
	command.Flags().BoolVar(&check, "check", false, "only check the backup")
	return command
}

func (a *app) warnOfDamage(tally store.Tally) {
	if tally.Damaged > 0 {
		a.warn(fmt.Sprintf("The store has %s, which no key opens. The other %d are whole.", wire.Plural(tally.Damaged, "damaged value"), tally.Values-tally.Damaged))
	}
}

func rotateKeyCommand(a *app) *cobra.Command {
	var keyFile string
	command := &cobra.Command{
		Use: "rotate-key", Short: "Seal the store with a new key. Stop its workers first",
		Example: "  starter state rotate-key\n  RIVET_STORE_KEY=$(cat old.key) starter state rotate-key --new-key-file new.key", Args: takes(),
		RunE: a.inProject(func(ctx context.Context, at *site.Site, _ []string) error {
			key, err := readKey(keyFile)
			if err == nil {
				err = at.MakeStateDir()
			}
			config := at.StoreConfig()
			if err == nil {
				err = a.withoutCourier(ctx, at, func() error { return store.ChangeKey(ctx, config, key) })
			}
			if err != nil {
				return err
			}
			where := "It is in " + render.Line(filepath.Join(at.StateDir, store.KeyFile)) + "."
			if config.Key != "" {
				config.Key, where = key, "Set RIVET_STORE_KEY to it for every starter and worker."
			}
			fmt.Fprintf(a.errOut, "Only the new key opens the store now. %s Workers may start again.\n", where)
			if config.Key != "" {
				a.tellServer(ctx, at, config.Key)
			}
			return a.reseal(ctx, config)
		}),
	}
	command.Flags().StringVar(&keyFile, "new-key-file", "", "read the new key from a `FILE` (default: a random key, unless RIVET_STORE_KEY is set)")
	return command
}

// tellServer gives a running local server a key that is in no file, so that its pages go on working.
// Connecting does that.
func (a *app) tellServer(ctx context.Context, at *site.Site, key string) {
	onCluster, _ := a.onCluster() // A fault in those settings does not spoil the rotation.
	if _, running, _ := localserver.Find(at.StateDir); !running || onCluster {
		return
	}
	at.Settings.StoreKey = key
	if _, err := a.connect(ctx); err != nil {
		a.warn(fmt.Sprintf("The Web UI shows no runs until you run `starter ui` with the new key. %v", err))
	}
}

func readKey(file string) (string, error) {
	if file == "" {
		return "", nil
	}
	key, err := textfile.Read(file)
	if err == nil && len(bytes.TrimSpace(key)) == 0 {
		err = fault.New(fault.Usage, "%s is empty. Make a key with: openssl rand -base64 32", file)
	}
	return string(key), err
}

func (a *app) reseal(ctx context.Context, config store.Config) error {
	records, err := store.Open(ctx, config)
	var tally store.Tally
	if err == nil {
		defer records.Close()
		tally, err = records.Reseal(ctx)
	}
	if err != nil {
		return fault.New(fault.Store, "The store works, but some values are still under the old key. Run this command again. (%v)", err)
	}
	if a.warnOfDamage(tally); a.wantsJSON() {
		return render.JSON(a.out, tally)
	}
	fmt.Fprintf(a.out, "Sealed %s with the new key. Earlier backups still need the old one.\n", wire.Plural(tally.Values-tally.Damaged, "value"))
	return nil
}

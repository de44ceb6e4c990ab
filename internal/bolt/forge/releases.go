package forge

import (
	"context"
	"encoding/json"
	"io"
	"net/url"
	"slices"

	"github.com/rivet/rivet/internal/fault"
)

const (
	maxAnswer = 32 << 20
	maxPages  = 200
	// unwanted are the fields that make up most of an answer.
	unwanted = "readme changelog license reference tasks plans malware_scan"
)

// Release is one version of a module.
type Release struct {
	Version *Version
	// Metadata is its metadata.json.
	Metadata json.RawMessage

	file file
}

type file struct {
	Link   string `json:"file_uri"`
	SHA256 string `json:"file_sha256"`
	MD5    string `json:"file_md5"`
}

type releaseJSON struct {
	file
	Version   string          `json:"version"`
	Metadata  json.RawMessage `json:"metadata"`
	DeletedAt string          `json:"deleted_at"`
}

// Releases lists a module's releases, newest first. A module that the Forge lacks has none.
func (c *Client) Releases(ctx context.Context, name Name) ([]Release, error) {
	if releases, known := c.listed(name); known {
		return releases, nil
	}
	var releases []Release
	query := url.Values{"module": {name.Owner + "-" + name.Module}, "limit": {"100"}, "exclude_fields": {unwanted}}
	for link, pages := "/v3/releases?"+query.Encode(), 0; link != ""; pages++ {
		if pages == maxPages {
			return nil, fault.New(Failed, "The list of %s's releases on %s has more than the limit of %d pages.", name, c, maxPages)
		}
		var page struct {
			Pagination struct{ Next string }
			Results    []releaseJSON
		}
		if err := c.getJSON(ctx, link, "the releases of "+name.String(), &page); err != nil && (pages > 0 || !fault.Is(err, NotFound)) {
			return nil, err
		}
		for _, told := range page.Results {
			if version, err := ParseVersion(told.Version); err == nil && told.DeletedAt == "" {
				releases = append(releases, Release{Version: version, Metadata: told.Metadata, file: told.file})
			}
		}
		link = page.Pagination.Next
	}
	slices.SortStableFunc(releases, func(a, b Release) int { return b.Version.Compare(a.Version) })
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.lists[name.slug()] = releases
	return releases, nil
}

func (c *Client) listed(name Name) ([]Release, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	releases, known := c.lists[name.slug()]
	return releases, known
}

// known finds a release without asking.
func (c *Client) known(name Name, version *Version) (Release, bool) {
	releases, _ := c.listed(name)
	if at := slices.IndexFunc(releases, func(r Release) bool { return r.Version.String() == version.String() }); at >= 0 {
		return releases[at], true
	}
	return Release{}, false
}

// Release finds one release, even if its author has withdrawn it from the list.
func (c *Client) Release(ctx context.Context, name Name, version *Version) (Release, error) {
	if release, ok := c.known(name, version); ok {
		return release, nil
	}
	var told releaseJSON
	err := c.getJSON(ctx, "/v3/releases/"+name.Owner+"-"+name.Module+"-"+version.String(), name.String()+" "+version.String(), &told)
	return Release{Version: version, Metadata: told.Metadata, file: told.file}, err
}

func (c *Client) getJSON(ctx context.Context, link, what string, into any) error {
	return c.get(ctx, link, what, func(body io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(body, maxAnswer))
		if err == nil && json.Unmarshal(text, into) != nil {
			return fault.New(Failed, "Could not get %s: the answer of %s is not the Forge's JSON, or is over the limit of %d MiB. "+
				"Check that baseurl under module-install names the API, without /v3.", what, c, maxAnswer>>20)
		}
		return err
	})
}

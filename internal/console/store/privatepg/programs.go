package privatepg

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

const oldestMajor = 14

var majorVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// programPatterns says where to look. scripts/install.sh looks in the same places.
func programPatterns() []string {
	patterns := append(filepath.SplitList(os.Getenv("PATH")),
		"/usr/lib/postgresql/*/bin",
		"/usr/pgsql-*/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		"/var/cache/sluice/postgresql/bin", // root's, where the server's account can read it
	)
	if cache, err := os.UserCacheDir(); err == nil {
		patterns = append(patterns, filepath.Join(cache, "sluice/postgresql/bin"))
	}
	return patterns
}

// findPrograms returns the folder of the wanted major version, or of the newest if want is "".
func (c *cluster) findPrograms(ctx context.Context, want string) (string, error) {
	newest, newestBin := 0, ""
	for _, pattern := range programPatterns() {
		matches, _ := filepath.Glob(filepath.Join(pattern, "postgres")) // an odd entry of PATH matches nothing
		for _, postgres := range matches {
			if !filepath.IsAbs(postgres) {
				continue
			}
			major := c.majorOf(ctx, postgres)
			if strconv.Itoa(major) == want {
				return filepath.Dir(postgres), nil
			}
			if major > newest {
				newest, newestBin = major, filepath.Dir(postgres)
			}
		}
	}
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case want != "":
		return "", fmt.Errorf("%s was made by PostgreSQL %s, which is not installed: install that version, or put its bin folder on PATH", c.data(), want)
	case newest < oldestMajor:
		return "", fmt.Errorf("PostgreSQL %d or newer is not installed: run `scripts/install.sh postgresql`, or put its bin folder on PATH", oldestMajor)
	}
	return newestBin, nil
}

// majorOf returns 0 for a program that the server's account cannot run.
func (c *cluster) majorOf(ctx context.Context, postgres string) int {
	out, _ := c.command(ctx, postgres, "--version").Output()
	match := majorVersion.FindSubmatch(out)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}

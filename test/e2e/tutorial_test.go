package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

// TestTheTutorialsWorkAsWritten types each page's commands into one shell. Only the addresses differ from the page's.
func TestTheTutorialsWorkAsWritten(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"tutorial.md", "quickstart.zh.md"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile("../../docs/guides/" + name)
			if err != nil {
				t.Fatal(err)
			}
			service := harness.StartUpstream(t, func(http.ResponseWriter, *http.Request) {})
			console, gateway := harness.FreeAddr(t), harness.FreeAddr(t)
			addresses := strings.NewReplacer("http://127.0.0.1:9001", service.URL, "127.0.0.1:7070", console, "127.0.0.1:8080", gateway)
			steps := tutorialSteps(addresses.Replace(string(page)))
			if len(steps) == 0 {
				t.Fatal("the page has no commands")
			}

			sh := startReadersShell(t, "SLUICE_LISTEN="+console, "SLUICE_GATEWAY_LISTEN="+gateway, "SLUICE_CONSOLE=http://"+console)
			for _, step := range steps {
				sh.follow(step)
			}
			harness.WaitUntil(t, "the last step has stopped Sluice", func() bool {
				return !harness.Answers("http://"+console+"/healthz", http.StatusOK)
			})
		})
	}
}

// A tutorialStep is a whole sh block, or one "$ " line of a console block with the output that is shown below it.
type tutorialStep struct {
	command string
	shown   []string
}

var shellBlock = regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```")

func tutorialSteps(page string) []tutorialStep {
	var steps []tutorialStep
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			steps = append(steps, tutorialStep{command: block[2]})
			continue
		}
		for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			lines := strings.Split(strings.TrimSpace(exchange), "\n")
			steps = append(steps, tutorialStep{command: lines[0], shown: lines[1:]})
		}
	}
	return steps
}

// onlyLooks tells a command that changes nothing, which a reader who came too early would just repeat.
func (s tutorialStep) onlyLooks() bool {
	return slices.ContainsFunc([]string{"grep ", "sluice status", "sluice top-keys "}, func(start string) bool {
		return strings.HasPrefix(s.command, start)
	})
}

// matches reports whether output has the lines that the page shows, in their order. A "…" at either end is any text.
func (s tutorialStep) matches(output string) bool {
	for _, line := range s.shown {
		_, rest, found := strings.Cut(output, strings.Trim(line, "…"))
		if !found {
			return false
		}
		output = rest
	}
	return true
}

// A readersShell is one bash in an empty folder, so that variables and background jobs last from step to step.
type readersShell struct {
	t       *testing.T
	process *harness.Process
	steps   string // the folder through which commands and their results are exchanged
	count   int
}

// stepLoop sources $STEPS/1, $STEPS/2 and so on as they appear, and ends its jobs when it ends.
const stepLoop = `
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
trap 'failed=yes' ERR
cd "$FOLDER"
for ((step = 1; ; step++)); do
	until [ -e "$STEPS/$step" ]; do sleep 0.05; done
	failed=
	. "$STEPS/$step" > "$STEPS/$step.output" 2>&1
	echo "step $step ${failed:+failed and }ended"
done`

func startReadersShell(t *testing.T, env ...string) *readersShell {
	t.Helper()
	sh := &readersShell{t: t, steps: t.TempDir()}
	path := filepath.Dir(harness.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	env = append(env, "PATH="+path, "FOLDER="+t.TempDir(), "STEPS="+sh.steps)
	sh.process = harness.Start(t, env, "bash", "-c", stepLoop)
	return sh
}

func (sh *readersShell) follow(step tutorialStep) {
	sh.t.Helper()
	sh.process.WaitUntil(step.command+" prints what the page shows", func() bool {
		output, succeeded := sh.run(step.command)
		asShown := succeeded && step.matches(output)
		if !asShown && !step.onlyLooks() {
			sh.t.Fatalf("%s\nsucceeded: %t; want the lines %q in:\n%s", step.command, succeeded, step.shown, output)
		}
		return asShown
	})
}

func (sh *readersShell) run(command string) (output string, succeeded bool) {
	sh.t.Helper()
	sh.count++
	file := filepath.Join(sh.steps, strconv.Itoa(sh.count))
	// The rename keeps the shell from reading half a command.
	if err := os.Rename(harness.WriteFile(sh.t, "step", command), file); err != nil {
		sh.t.Fatal(err)
	}
	prefix := fmt.Sprintf("step %d ", sh.count)
	sh.process.WaitForLog(prefix)
	printed, err := os.ReadFile(file + ".output")
	if err != nil {
		sh.t.Fatal(err)
	}
	return string(printed), strings.Contains(sh.process.Log(), prefix+"ended")
}

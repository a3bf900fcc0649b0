package formats

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

var newFixture = flag.String("record", "", "make a fixture of this name in testdata, which takes two minutes and pg_dump")

const unsentRefusals = 4

func TestMain(m *testing.M) {
	flag.Parse()
	if *newFixture != "" && !harness.Script(func(t harness.T) { record(t, filepath.Join("testdata", *newFixture)) }) {
		os.Exit(1)
	}
	m.Run()
}

func TestTheNextFixtureWillHaveEveryField(t *testing.T) {
	t.Parallel()
	text := string(must(os.ReadFile(ruleFile)))
	var walk func(reflect.Type)
	walk = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			walk(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if name != "" && !regexp.MustCompile(`\b`+name+`:`).MatchString(text) {
					t.Errorf("%s lacks the field %s of %s", ruleFile, name, of)
				}
				walk(field.Type)
			}
		}
	}
	walk(reflect.TypeFor[rules.Set]())
}

// record uses a console and a gateway as a team would, and keeps what they stored.
func record(t harness.T, dir string) {
	check := func(err error) {
		if err != nil {
			t.Fatalf("%v", err)
		}
	}
	check(os.Mkdir(dir, 0o755))
	c := harness.StartConsole(t)
	run := func(args ...string) string {
		got := c.Run(args...)
		if got.Code != 0 {
			t.Fatalf("sluice %q: %+v", args, got)
		}
		return got.Stdout
	}
	text := string(must(os.ReadFile(ruleFile)))
	c.Publish("shop", strings.Replace(text, "threshold: 50\n", "threshold: 40\n", 1))
	c.Publish("shop", text)
	c.Publish("shop", `{}`)
	run("rollback", "--app=shop", "--to=2", "-m", "删错了")
	c.Publish("retired", `limits: [{name: all, desc: Gone, resource: "*", threshold: 1}]`)
	run("apps", "archive", "retired", "-m", "No longer sold")
	c.API(http.MethodPost, "/users", map[string]any{"name": "lin", "password": password, "role": "viewer", "apps": map[string]string{"shop": "admin"}}, nil)
	run("channels", "set", "oncall", "--kind=webhook", "--channel-url=http://127.0.0.1:9/hook", "--channel-secret=not-a-secret")
	run("alerts", "set", "Refusals", "--app=shop", "--condition=block-count", "--threshold=1000000", "--channel=oncall")
	run("plans", "apply", "--draft", harness.WriteFile(t, "plan.yaml",
		`{name: sale, reason: More buyers, expiresIn: 2h, apps: [{app: shop, changes: [{rule: pay, set: {threshold: 90}}]}]}`))
	run("tiers", "set", "--app=shop", "-m", "Paid", "ann", "pro")
	run("service-accounts", "add", "ci", "--role=editor")
	run("service-accounts", "token", "--expires-in=90d", "ci", "pipeline")
	run("signing-key", "replace", "-m", "Yearly")
	trial := `limits: [{name: total, desc: The cache, resource: "*", threshold: %d}]`
	trialVersion := c.Publish("trial", fmt.Sprintf(trial, 100))
	c.StartGateway("trial", "--label", "zone=a")
	c.WaitApplied("trial", trialVersion, 1)
	run("apply", "--app=trial", "--canary=zone=a", "-m", "Zone a first", harness.WriteFile(t, "trial.yaml", fmt.Sprintf(trial, 50)))
	c.Publish("shop-trial", fmt.Sprintf(trial, 10))
	run("promote", "--from=trial", "--app=shop-trial", "-m", "As tried")
	r := recorded{Time: time.Now().UTC(), InstanceToken: strings.TrimSpace(run("tokens", "issue", "--app=shop", "gateways")), Answers: map[string]any{}}

	g := c.StartGateway("shop", "--token", r.InstanceToken)
	conn := must(pgx.Connect(context.Background(), c.Database))
	defer conn.Close(context.Background())
	filled := func(rows string) (yes bool) {
		check(conn.QueryRow(context.Background(), "SELECT EXISTS (SELECT FROM "+rows+")").Scan(&yes))
		return yes
	}
	g.Statuses(10, "/counted")
	g.Statuses(5, "/metered?customer=ann")
	g.Statuses(5, "/metered?customer=bob") // who has no tier, and is banned
	// The inbox is never empty, as an adaptive limit reports each second.
	theirRows := fmt.Sprint("traffic_inbox WHERE second <= ", time.Now().Unix()+1)
	time.Sleep(90 * time.Second)
	c.WaitUntil("the counts are packed", func() bool { return filled("traffic_hours") && !filled(theirRows) })
	g.Statuses(5, "/counted")
	theirRows = fmt.Sprint("traffic_inbox WHERE second >= ", time.Now().Unix())
	c.WaitUntil("more are in the inbox", func() bool { return filled(theirRows) })
	time.Sleep(2 * time.Second) // for any that fell in the next second

	hour := r.Time.Truncate(time.Hour)
	period := fmt.Sprintf("step=3600&from=%s&to=%s", hour.Format(time.RFC3339), hour.Add(time.Hour).Format(time.RFC3339))
	for _, path := range []string{
		"/apps/shop/rules", "/apps/shop/rules?version=1", "/apps/shop/rules?version=3", "/apps/retired/rules", "/apps/shop/diff?from=1&to=4",
		"/audit?app=shop", "/audit?app=shop&rule=per-user", "/audit?app=retired", "/users", "/tokens", "/channels", "/alerts", "/plans/1", "/signing-key",
		"/apps/shop/tiers", "/apps/trial/rules", "/audit?app=trial", "/audit?app=shop-trial",
		"/apps/shop/traffic?" + period, "/apps/shop/traffic?rule=three&" + period,
	} {
		var answer any
		c.API(http.MethodGet, path, nil, &answer)
		r.Answers[path] = answer
	}
	delete(r.Answers["/apps/shop/tiers"].(map[string]any), "applied") // it counts the instances that are there now
	sale := `limits: [{name: total, desc: The database, resource: "*", threshold: %d}]`
	c.Publish("sale", fmt.Sprintf(sale, 100))
	run("apply", "--app=sale", "--expires-in=10s", "-m", "Flash sale", harness.WriteFile(t, "sale.yaml", fmt.Sprintf(sale, 900)))
	c.Stop()
	g.Statuses(unsentRefusals, "/closed")
	g.Stop()

	dump := must(exec.Command(pgtest.Program(t, "pg_dump"), "--no-owner", "--no-privileges", "--inserts", "--dbname", c.Database).Output())
	dump = regexp.MustCompile(`(?m)^(\\|--).*\n`).ReplaceAll(dump, nil) // psql's own commands, and comments
	dump = regexp.MustCompile(`\n{2,}`).ReplaceAll(dump, []byte("\n"))
	check(os.WriteFile(filepath.Join(dir, databaseFile), dump, 0o644))
	check(os.WriteFile(filepath.Join(dir, ruleFile), []byte(text), 0o644))
	check(os.WriteFile(filepath.Join(dir, recordFile), must(json.MarshalIndent(r, "", " ")), 0o644))
	check(os.CopyFS(filepath.Join(dir, instanceData), os.DirFS(g.Data)))
}

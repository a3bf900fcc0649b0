package e2e

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

type claims = map[string]any

// openIDProvider logs in whoever is set, with no questions, and insists on PKCE.
type openIDProvider struct {
	url        string
	mu         sync.Mutex
	who        claims
	info       claims // what UserInfo adds
	infoStatus int
	key        *rsa.PrivateKey
	codes      map[string]url.Values
}

func newRSAKey(t *testing.T) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func startOpenIDProvider(t *testing.T) *openIDProvider {
	p := &openIDProvider{key: newRSAKey(t), codes: map[string]url.Values{}}
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("/auth", p.authorize)
	mux.HandleFunc("/token", p.token)
	mux.HandleFunc("/userinfo", p.userInfo)
	mux.HandleFunc("/.well-known/openid-configuration", p.describe)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.url = server.URL
	discovery.SetIssuer(p.url)
	return p
}

func (p *openIDProvider) flags() []string {
	return []string{"--oidc-issuer", p.url, "--oidc-client-id", "sluice", "--oidc-client-secret", "client-secret"}
}

func (p *openIDProvider) become(who claims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.who = who
}

func (p *openIDProvider) describe(w http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(w).Encode(claims{
		"issuer": p.url, "authorization_endpoint": p.url + "/auth", "token_endpoint": p.url + "/token",
		"jwks_uri": p.url + "/keys", "userinfo_endpoint": p.url + "/userinfo",
	})
}

func (p *openIDProvider) tell(status int, info claims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.infoStatus, p.info = status, info
}

func (p *openIDProvider) userInfo(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer a" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	all := claims{"sub": p.who["sub"]}
	maps.Copy(all, p.info)
	w.WriteHeader(cmp.Or(p.infoStatus, http.StatusOK))
	_ = json.NewEncoder(w).Encode(all)
}

func (p *openIDProvider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked, code := r.URL.Query(), rand.Text()
	p.codes[code] = asked
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode(), http.StatusFound)
}

func (p *openIDProvider) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked := p.codes[r.FormValue("code")]
	delete(p.codes, r.FormValue("code"))
	_, secret, _ := r.BasicAuth()
	w.Header().Set("Content-Type", "application/json")
	if secret != "client-secret" || asked.Get("code_challenge_method") != "S256" || asked.Get("redirect_uri") != r.FormValue("redirect_uri") ||
		asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		return
	}
	all := claims{"iss": p.url, "aud": "sluice", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce")}
	maps.Copy(all, p.who)
	encoded, _ := json.Marshal(all)
	_ = json.NewEncoder(w).Encode(claims{"access_token": "a", "token_type": "Bearer", "id_token": oidctest.SignIDToken(p.key, "k", oidc.RS256, string(encoded))})
}

// signOn follows a login from its start, and returns the last page. edit may change the way back.
func signOn(t *testing.T, c *harness.Console, edit func(callback *http.Request)) (status int, page string) {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	visitor := http.Client{Jar: jar, Timeout: harness.Patience, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if edit != nil && strings.HasSuffix(next.URL.Path, "/callback") {
			edit(next)
		}
		return nil
	}}
	answer, err := visitor.Get(c.URL + "/login/oidc?next=/account")
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	return answer.StatusCode, string(body)
}

func TestSingleSignOnTiesAccountsToTheirSubject(t *testing.T) {
	t.Parallel()
	p := startOpenIDProvider(t)
	c := harness.StartConsole(t, p.flags()...)
	c.API("POST", "/users", claims{"name": "lin", "password": browser.Password, "role": "admin"}, nil)
	as := func(who claims, want string) {
		t.Helper()
		p.become(who)
		if _, page := signOn(t, c, nil); !strings.Contains(page, want) {
			t.Errorf("%v: the page lacks %q:\n%s", who, want, page)
		}
	}
	as(claims{"sub": "1", "preferred_username": "LIN"}, "<h1>LIN-")
	as(claims{"sub": "1", "preferred_username": "renamed"}, "<h1>LIN-")
	as(claims{"sub": "2", "email": "wei@shop.example", "email_verified": true}, "<h1>wei@shop.example</h1>")
	as(claims{"sub": "3", "email": "boss@shop.example", "name": "王 小明"}, "<h1>王-小明</h1>")
	as(claims{"sub": "4", "preferred_username": "sluice"}, "<h1>sluice-")
	as(claims{"sub": "5"}, "<h1>user-")

	var team struct {
		Users []struct{ Name, Role, Issuer string }
	}
	c.API("GET", "/users", nil, &team)
	for _, u := range team.Users {
		if own := u.Name == "lin"; len(team.Users) != 6 || own != (u.Role != "none") || own != (u.Issuer != p.url) {
			t.Errorf("%+v, among %d users", u, len(team.Users))
		}
	}
	c.API("PUT", "/users/wei@shop.example", claims{"role": "none", "disabled": true}, nil)
	as(claims{"sub": "2"}, "is disabled")
	wantText(t, c.Call("GET", "/audit?actor=wei@shop.example", nil).Body, `"add-user"`, `"login"`, `"failed-login"`, p.url)
}

func TestANewUserIsNamedFromUserInfo(t *testing.T) {
	t.Parallel()
	p := startOpenIDProvider(t)
	c := harness.StartConsole(t, p.flags()...)
	const refused = "did not say who you are"
	for _, step := range []struct {
		subject string
		status  int
		info    claims
		want    string
	}{
		{"1", http.StatusServiceUnavailable, nil, refused},
		{"1", http.StatusOK, claims{"sub": "2", "name": "boss"}, refused},
		{"1", http.StatusOK, claims{"email": "wei@shop.example", "email_verified": "true"}, "<h1>wei@shop.example</h1>"},
		{"1", http.StatusServiceUnavailable, nil, "<h1>wei@shop.example</h1>"},
		{"2", http.StatusOK, claims{"email": "boss@shop.example", "preferred_username": "lin"}, "<h1>lin</h1>"},
		{"3", http.StatusUnauthorized, nil, "<h1>user-"},
	} {
		p.become(claims{"sub": step.subject})
		p.tell(step.status, step.info)
		if _, page := signOn(t, c, nil); !strings.Contains(page, step.want) {
			t.Errorf("%+v gave:\n%s", step, page)
		}
	}
	wantText(t, c.Call("GET", "/audit?actor=wei@shop.example", nil).Body, `"add-user"`, `"login"`)
}

func TestSingleSignOnRefusesWhatItCannotTrust(t *testing.T) {
	t.Parallel()
	p := startOpenIDProvider(t)
	c := harness.StartConsole(t, p.flags()...)
	refused := func(what string, who claims, edit func(*http.Request)) {
		t.Helper()
		p.become(who)
		if status, page := signOn(t, c, edit); status != http.StatusUnauthorized || strings.Contains(page, "Log out") {
			t.Errorf("%s: status %d", what, status)
		}
	}
	setting := func(name, value string) func(*http.Request) {
		return func(r *http.Request) {
			query := r.URL.Query()
			query.Set(name, value)
			r.URL.RawQuery = query.Encode()
		}
	}
	refused("another nonce", claims{"sub": "1", "nonce": "other"}, nil)
	refused("another client", claims{"sub": "1", "aud": "other"}, nil)
	refused("another issuer", claims{"sub": "1", "iss": p.url + "/other"}, nil)
	refused("an expired token", claims{"sub": "1", "exp": 1}, nil)
	refused("no subject", claims{"preferred_username": "lin"}, nil)
	refused("another state", claims{"sub": "1"}, setting("state", "other"))
	refused("an unknown code", claims{"sub": "1"}, setting("code", "other"))
	refused("a denial", claims{"sub": "1"}, setting("error", "access_denied"))
	p.mu.Lock()
	p.key = newRSAKey(t)
	p.mu.Unlock()
	refused("another key", claims{"sub": "1"}, nil)
	if got := harness.Send(t, "GET", c.URL+"/login/oidc/callback?code=x", ""); got.Status != http.StatusUnauthorized {
		t.Errorf("a login that never began: %d", got.Status)
	}
	wantText(t, c.Call("GET", "/users", nil).Body, `"users":[]`)
}

func TestBrowserSignsOnAtOneConsoleAndReturnsToAnother(t *testing.T) {
	t.Parallel()
	p := startOpenIDProvider(t)
	p.become(claims{"sub": "1", "preferred_username": "mei"})
	last := harness.StartConsole(t, append(p.flags(), "--oidc-role", "viewer")...)
	first := harness.StartConsoleOn(t, last.Database, append(p.flags(), "--public-url", last.URL+"/")...)
	last.API("POST", "/apps", claims{"name": "shop"}, nil)
	b := browser.Start(t, first)
	b.Open("/apps/shop/history")
	b.Press("Log in with single sign-on")
	b.WaitFor("Log out")
	wantText(t, b.Text("body"), "mei", "shop")
	wantText(t, browser.Eval[string](b, "location.href"), last.URL+"/apps/shop/history")
}

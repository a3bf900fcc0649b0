
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.refuse_replaced_key() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (SELECT handovers <> '[]' FROM signing_key FOR SHARE) THEN
        RAISE EXCEPTION 'the signing key has been replaced, and this console is too old to follow: upgrade it';
    END IF;
    RETURN NEW;
END $$;
CREATE FUNCTION public.refuse_rewrite() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION '% is append-only: % refused', TG_TABLE_NAME, TG_OP;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alert_channels (
    id bigint NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    language text NOT NULL,
    url text NOT NULL,
    secret text NOT NULL,
    claimed_until timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    error text DEFAULT ''::text NOT NULL,
    sent_at timestamp with time zone,
    revision bigint DEFAULT 1 NOT NULL
);
ALTER TABLE public.alert_channels ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alert_channels_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.alert_clock (
    evaluated_at timestamp with time zone,
    resumed_at timestamp with time zone
);
CREATE TABLE public.alert_messages (
    id bigint NOT NULL,
    channel_id bigint NOT NULL,
    event jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    brevity integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.alert_messages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alert_messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.alert_routes (
    alert_id bigint NOT NULL,
    channel_id bigint NOT NULL
);
CREATE TABLE public.alerts (
    id bigint NOT NULL,
    app_id bigint,
    spec jsonb NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    named_in bigint DEFAULT 0 NOT NULL,
    silence jsonb
);
ALTER TABLE public.alerts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alerts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.applied_files (
    app_id bigint NOT NULL,
    version bigint NOT NULL,
    rules json
);
CREATE TABLE public.apps (
    id bigint NOT NULL,
    name text NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    envelope bytea,
    archived boolean DEFAULT false NOT NULL,
    needs_approval boolean DEFAULT false NOT NULL
);
ALTER TABLE ONLY public.apps ALTER COLUMN envelope SET STORAGE EXTERNAL;
ALTER TABLE public.apps ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.apps_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    "time" timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    via text NOT NULL,
    action text NOT NULL,
    app_id bigint,
    version bigint,
    subject text NOT NULL,
    reason text NOT NULL,
    changes integer NOT NULL,
    remark jsonb,
    CONSTRAINT a_release_needs_a_reason CHECK (((version IS NULL) OR (reason ~ '\S'::text))),
    CONSTRAINT audit_actor_check CHECK ((actor ~ '\S'::text))
);
CREATE TABLE public.audit_changes (
    audit_id bigint NOT NULL,
    "position" integer NOT NULL,
    lineage bigint,
    change json NOT NULL
);
ALTER TABLE public.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.bans (
    app_id bigint NOT NULL,
    rule text NOT NULL,
    name text NOT NULL,
    key text NOT NULL,
    since bigint NOT NULL,
    until bigint NOT NULL,
    lifted boolean NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE public.boots (
    app_id bigint NOT NULL,
    boot text NOT NULL,
    instance text NOT NULL,
    kind text NOT NULL,
    host text NOT NULL,
    address text NOT NULL,
    status jsonb NOT NULL,
    acked bigint DEFAULT 0 NOT NULL,
    clock_skew bigint DEFAULT 0 NOT NULL,
    stopped boolean DEFAULT false NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    connected_at timestamp with time zone DEFAULT now() NOT NULL,
    token_hash bytea,
    refused_at timestamp with time zone,
    run text DEFAULT ''::text NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.crashed_runs (
    app_id bigint NOT NULL,
    boot text NOT NULL,
    canary bigint NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE TABLE public.goose_db_version (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.goose_db_version ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.goose_db_version_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.incidents (
    key text NOT NULL,
    state jsonb NOT NULL
);
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    hash bytea NOT NULL,
    name text NOT NULL,
    user_id bigint,
    app_id bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    scope text DEFAULT ''::text NOT NULL,
    skips_approval boolean DEFAULT false NOT NULL,
    issued_by text DEFAULT ''::text NOT NULL,
    behind text[],
    expires_at timestamp with time zone,
    used_at timestamp with time zone,
    CONSTRAINT tokens_check CHECK (((user_id IS NULL) <> (app_id IS NULL))),
    CONSTRAINT tokens_check1 CHECK (((scope = ''::text) OR (app_id IS NOT NULL)))
);
CREATE VIEW public.instances AS
 SELECT DISTINCT ON (boots.app_id, boots.instance) boots.app_id,
    boots.boot,
    boots.instance,
    boots.kind,
    boots.host,
    boots.address,
    boots.status,
    boots.acked,
    boots.clock_skew,
    boots.stopped,
    boots.started_at,
    boots.seen_at,
    boots.connected_at,
    boots.token_hash,
    boots.refused_at,
        CASE
            WHEN (boots.refused_at > GREATEST(boots.seen_at, (now() - '00:01:30'::interval))) THEN
            CASE
                WHEN (EXISTS ( SELECT
                   FROM public.tokens
                  WHERE (tokens.hash = boots.token_hash))) THEN 'token-expired'::text
                ELSE 'token-revoked'::text
            END
            WHEN boots.stopped THEN 'stopped'::text
            WHEN (boots.seen_at > (now() - '00:00:10'::interval)) THEN 'live'::text
            ELSE 'lost'::text
        END AS presence
   FROM public.boots
  WHERE (GREATEST(boots.seen_at, boots.refused_at) > (now() - '00:15:00'::interval))
  ORDER BY boots.app_id, boots.instance, boots.started_at DESC;
CREATE SEQUENCE public.lineages
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.links (
    hash bytea NOT NULL,
    user_id bigint,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.login_attempts (
    source text NOT NULL,
    attempts integer NOT NULL,
    since timestamp with time zone NOT NULL
);
CREATE TABLE public.outbox (
    app_id bigint NOT NULL,
    version bigint NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    error text DEFAULT ''::text NOT NULL,
    CONSTRAINT outbox_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'failing'::text, 'published'::text, 'skipped'::text])))
);
CREATE TABLE public.plans (
    id bigint NOT NULL,
    turn bigint NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    open boolean NOT NULL,
    apps text[] NOT NULL,
    due_at timestamp with time zone,
    fingerprint bytea,
    plan json NOT NULL,
    amendments json NOT NULL,
    trails json NOT NULL
);
CREATE SEQUENCE public.plan_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.plan_ids OWNED BY public.plans.id;
CREATE TABLE public.refusals (
    app_id bigint NOT NULL,
    "time" timestamp with time zone NOT NULL,
    instance text NOT NULL,
    seq bigint NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    resource text NOT NULL,
    status integer NOT NULL,
    retry_ms bigint NOT NULL,
    request_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    missing boolean NOT NULL,
    client text NOT NULL COLLATE pg_catalog."C",
    method text NOT NULL,
    host text NOT NULL,
    path text NOT NULL,
    fair_by text DEFAULT ''::text NOT NULL,
    canary bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.releases (
    app_id bigint NOT NULL,
    version bigint NOT NULL,
    seq bigint NOT NULL,
    audit_id bigint NOT NULL,
    rule_count integer NOT NULL,
    settings jsonb NOT NULL,
    layout bigint[],
    identities jsonb,
    from_file boolean DEFAULT false NOT NULL,
    promoted_from text DEFAULT ''::text NOT NULL,
    CONSTRAINT releases_version_check CHECK ((version > 0))
);
CREATE TABLE public.revisions (
    app_id bigint NOT NULL,
    lineage bigint NOT NULL,
    first_version bigint NOT NULL,
    end_version bigint,
    kind text NOT NULL,
    spec jsonb NOT NULL,
    name text GENERATED ALWAYS AS ((spec ->> 'name'::text)) STORED NOT NULL,
    CONSTRAINT a_rule_needs_a_desc CHECK ((COALESCE((spec ->> 'desc'::text), ''::text) ~ '\S'::text)),
    CONSTRAINT revisions_check CHECK ((end_version > first_version))
);
CREATE TABLE public.sentinel_bindings (
    app_id bigint NOT NULL,
    gateway boolean NOT NULL,
    token_server text NOT NULL,
    adopted text NOT NULL
);
CREATE TABLE public.sentinel_lists (
    app_id bigint NOT NULL,
    type text NOT NULL,
    nacos_group text NOT NULL,
    data_id text NOT NULL,
    version bigint NOT NULL,
    replaceable text[] NOT NULL,
    outside bytea,
    outside_id text,
    outside_at timestamp with time zone
);
CREATE TABLE public.sentinel_machines (
    address text NOT NULL,
    app_id bigint NOT NULL,
    host text NOT NULL,
    version text NOT NULL,
    clock_ahead interval NOT NULL,
    since bigint NOT NULL,
    beat_at timestamp with time zone DEFAULT now() NOT NULL,
    answered_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    polled_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.sentinel_resources (
    app_id bigint NOT NULL,
    name text NOT NULL,
    seen_on date DEFAULT CURRENT_DATE NOT NULL
);
CREATE TABLE public.served_apps (
    app_id bigint NOT NULL
);
CREATE TABLE public.sessions (
    hash bytea NOT NULL,
    user_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.signing_key (
    single boolean DEFAULT true NOT NULL,
    seed bytea NOT NULL,
    handovers jsonb DEFAULT '[]'::jsonb NOT NULL,
    CONSTRAINT signing_key_single_check CHECK (single)
);
CREATE TABLE public.tier_entries (
    app_id bigint NOT NULL,
    seq bigint NOT NULL,
    asked bigint NOT NULL,
    id bytea NOT NULL,
    key text NOT NULL,
    tier text NOT NULL
);
CREATE TABLE public.tier_parts (
    app_id bigint NOT NULL,
    part bigint NOT NULL,
    entries bytea NOT NULL
);
ALTER TABLE ONLY public.tier_parts ALTER COLUMN entries SET STORAGE EXTERNAL;
ALTER TABLE public.tier_parts ALTER COLUMN part ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tier_parts_part_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tier_requests (
    plan_id bigint NOT NULL,
    app_id bigint NOT NULL,
    replaces boolean NOT NULL,
    plain boolean NOT NULL,
    effect json NOT NULL,
    entries bytea
);
CREATE TABLE public.tier_tables (
    app_id bigint NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    plain boolean DEFAULT false NOT NULL,
    counts jsonb DEFAULT '{}'::jsonb NOT NULL,
    import_parts integer DEFAULT 0 NOT NULL,
    import_after bigint DEFAULT 0 NOT NULL,
    import_asked bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.tier_versions (
    app_id bigint NOT NULL,
    seq bigint NOT NULL,
    small boolean NOT NULL
);
ALTER TABLE public.tokens ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.top_keys (
    app_id bigint NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    step integer NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
)
PARTITION BY RANGE (start);
CREATE TABLE public.traffic_hours_1762560000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1765152000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1767744000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1770336000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1772928000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1775520000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1778112000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1780704000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1783296000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1785888000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1788480000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1791072000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1793664000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1796256000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1798848000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_hours_1801440000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_inbox (
    app_id bigint NOT NULL,
    second bigint NOT NULL,
    data bytea NOT NULL,
    summary bytea
);
CREATE TABLE public.traffic_minutes (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
)
PARTITION BY RANGE (start);
CREATE TABLE public.traffic_minutes_1796256000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1796515200 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1796774400 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1797033600 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1797292800 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1797552000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1797811200 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1798070400 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1798329600 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1798588800 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1798848000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_minutes_1799107200 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_seconds (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
)
PARTITION BY RANGE (start);
CREATE TABLE public.traffic_seconds_1798956000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_seconds_1798977600 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_seconds_1798999200 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_seconds_1799020800 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_seconds_1799042400 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.traffic_seconds_1799064000 (
    app_id bigint NOT NULL,
    series text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    pass bigint NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.usage_heads (
    app_id bigint NOT NULL,
    seq bigint NOT NULL,
    folded bigint DEFAULT 0 NOT NULL,
    trimmed bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.usage_log (
    app_id bigint NOT NULL,
    seq bigint NOT NULL,
    rule text NOT NULL,
    keep bigint NOT NULL,
    reset boolean NOT NULL,
    spent bytea NOT NULL,
    labels bytea,
    added_at timestamp with time zone DEFAULT now() NOT NULL,
    spent_offsets integer[],
    label_offsets integer[]
);
ALTER TABLE ONLY public.usage_log ALTER COLUMN spent SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.usage_log ALTER COLUMN labels SET STORAGE EXTERNAL;
CREATE TABLE public.usage_resets (
    app_id bigint NOT NULL,
    rule text NOT NULL,
    count bytea NOT NULL,
    at bigint NOT NULL,
    until bigint NOT NULL
);
CREATE TABLE public.usage_senders (
    app_id bigint NOT NULL,
    sender text NOT NULL,
    acked bigint NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.usage_totals (
    app_id bigint NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    count bytea NOT NULL,
    slot bigint NOT NULL,
    at bigint NOT NULL,
    permits bigint NOT NULL,
    expires bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    within text NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.users (
    id bigint NOT NULL,
    name text NOT NULL,
    password_hash text NOT NULL,
    role text NOT NULL,
    app_roles jsonb DEFAULT '{}'::jsonb NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    issuer text,
    subject text,
    service boolean DEFAULT false NOT NULL,
    added_by text DEFAULT ''::text NOT NULL,
    CONSTRAINT a_service_account_is_no_person CHECK (((NOT service) OR ((password_hash = ''::text) AND (role <> 'admin'::text)))),
    CONSTRAINT users_role_check CHECK ((role = ANY (ARRAY['none'::text, 'viewer'::text, 'editor'::text, 'admin'::text])))
);
ALTER TABLE public.users ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.users_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1762560000 FOR VALUES FROM ('1762560000') TO ('1765152000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1765152000 FOR VALUES FROM ('1765152000') TO ('1767744000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1767744000 FOR VALUES FROM ('1767744000') TO ('1770336000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1770336000 FOR VALUES FROM ('1770336000') TO ('1772928000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1772928000 FOR VALUES FROM ('1772928000') TO ('1775520000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1775520000 FOR VALUES FROM ('1775520000') TO ('1778112000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1778112000 FOR VALUES FROM ('1778112000') TO ('1780704000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1780704000 FOR VALUES FROM ('1780704000') TO ('1783296000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1783296000 FOR VALUES FROM ('1783296000') TO ('1785888000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1785888000 FOR VALUES FROM ('1785888000') TO ('1788480000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1788480000 FOR VALUES FROM ('1788480000') TO ('1791072000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1791072000 FOR VALUES FROM ('1791072000') TO ('1793664000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1793664000 FOR VALUES FROM ('1793664000') TO ('1796256000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1796256000 FOR VALUES FROM ('1796256000') TO ('1798848000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1798848000 FOR VALUES FROM ('1798848000') TO ('1801440000');
ALTER TABLE ONLY public.traffic_hours ATTACH PARTITION public.traffic_hours_1801440000 FOR VALUES FROM ('1801440000') TO ('1804032000');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1796256000 FOR VALUES FROM ('1796256000') TO ('1796515200');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1796515200 FOR VALUES FROM ('1796515200') TO ('1796774400');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1796774400 FOR VALUES FROM ('1796774400') TO ('1797033600');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1797033600 FOR VALUES FROM ('1797033600') TO ('1797292800');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1797292800 FOR VALUES FROM ('1797292800') TO ('1797552000');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1797552000 FOR VALUES FROM ('1797552000') TO ('1797811200');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1797811200 FOR VALUES FROM ('1797811200') TO ('1798070400');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1798070400 FOR VALUES FROM ('1798070400') TO ('1798329600');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1798329600 FOR VALUES FROM ('1798329600') TO ('1798588800');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1798588800 FOR VALUES FROM ('1798588800') TO ('1798848000');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1798848000 FOR VALUES FROM ('1798848000') TO ('1799107200');
ALTER TABLE ONLY public.traffic_minutes ATTACH PARTITION public.traffic_minutes_1799107200 FOR VALUES FROM ('1799107200') TO ('1799366400');
ALTER TABLE ONLY public.traffic_seconds ATTACH PARTITION public.traffic_seconds_1798956000 FOR VALUES FROM ('1798956000') TO ('1798977600');
ALTER TABLE ONLY public.traffic_seconds ATTACH PARTITION public.traffic_seconds_1798977600 FOR VALUES FROM ('1798977600') TO ('1798999200');
ALTER TABLE ONLY public.traffic_seconds ATTACH PARTITION public.traffic_seconds_1798999200 FOR VALUES FROM ('1798999200') TO ('1799020800');
ALTER TABLE ONLY public.traffic_seconds ATTACH PARTITION public.traffic_seconds_1799020800 FOR VALUES FROM ('1799020800') TO ('1799042400');
ALTER TABLE ONLY public.traffic_seconds ATTACH PARTITION public.traffic_seconds_1799042400 FOR VALUES FROM ('1799042400') TO ('1799064000');
ALTER TABLE ONLY public.traffic_seconds ATTACH PARTITION public.traffic_seconds_1799064000 FOR VALUES FROM ('1799064000') TO ('1799085600');
INSERT INTO public.alert_channels OVERRIDING SYSTEM VALUE VALUES (1, 'oncall', 'webhook', 'en', 'http://127.0.0.1:9/hook', 'not-a-secret', '2027-01-04 06:13:29.466351+00', '2027-01-04 06:13:29.466351+00', 0, '', NULL, 1);
INSERT INTO public.alert_clock VALUES ('2027-01-04 06:15:01.669405+00', '1970-01-01 00:00:00+00');
INSERT INTO public.alert_routes VALUES (1, 1);
INSERT INTO public.alerts OVERRIDING SYSTEM VALUE VALUES (1, 1, '{"app": "shop", "name": "Refusals", "window": "1m", "condition": "block-count", "threshold": 1000000}', 1, 0, NULL);
INSERT INTO public.applied_files VALUES (1, 1, NULL);
INSERT INTO public.applied_files VALUES (2, 1, NULL);
INSERT INTO public.applied_files VALUES (3, 2, '{"limits":[{"name":"total","desc":"The cache","resource":"*","threshold":50}]}');
INSERT INTO public.applied_files VALUES (4, 1, NULL);
INSERT INTO public.applied_files VALUES (5, 2, NULL);
INSERT INTO public.apps OVERRIDING SYSTEM VALUE VALUES (2, 'retired', 1, 1799043209164, '\x7b22666f726d6174223a312c227369676e6174757265223a226d6f34646f7a6a614141534f6c7859622f443943587a6b322b655a6f64693847506178595a5256576b532f58694b737056776b7664514938536439424e487949346d41626571596d504f6b654b4f7175484c453841673d3d222c2268616e646f76657273223a5b7b2266726f6d223a22306f476c7838314a726e3459614d56677741316b6c765935716e494c574675574977786c6949753677676b3d222c22746f223a226f79474e776d576e4679546c316756354f744732397269695431432b53396f3876673730547843304944773d222c227369676e6174757265223a22576457476b455231716441686e7a447831326d676e6f61785945496c5552354f707a49704d43767a7272667845343759534a73736b616944534d374857636e793536683635664d78693142736f4f3162462f344544513d3d227d5d2c2272656c65617365223a7b22617070223a2272657469726564222c2276657273696f6e223a312c22736571223a313739393034333230393136342c2272756c6573223a7b226c696d697473223a5b7b226e616d65223a22616c6c222c2264657363223a22476f6e65222c227265736f75726365223a222a222c227468726573686f6c64223a317d5d7d7d7d', true, false);
INSERT INTO public.apps OVERRIDING SYSTEM VALUE VALUES (1, 'shop', 4, 1799043209140, '\x7b22666f726d6174223a312c227369676e6174757265223a226d7a42737637633943645961594c44476749534d432b30766a704659745767644739366e377646434c4a327a36455a51643862524e4e58756d4b354d7961587131664373796d324275717a57594c41474b6e426943673d3d222c2268616e646f76657273223a5b7b2266726f6d223a22306f476c7838314a726e3459614d56677741316b6c765935716e494c574675574977786c6949753677676b3d222c22746f223a226f79474e776d576e4679546c316756354f744732397269695431432b53396f3876673730547843304944773d222c227369676e6174757265223a22576457476b455231716441686e7a447831326d676e6f61785945496c5552354f707a49704d43767a7272667845343759534a73736b616944534d374857636e793536683635664d78693142736f4f3162462f344544513d3d227d5d2c2272656c65617365223a7b22617070223a2273686f70222c2276657273696f6e223a342c22736571223a313739393034333230393134302c2272756c6573223a7b2273657474696e6773223a7b226f726967696e486561646572223a22582d43616c6c6572222c226a7774223a7b226a776b73223a22687474703a2f2f3132372e302e302e313a392f6b657973222c22697373756572223a2268747470733a2f2f69642e73686f702e74657374222c2261756469656e6365223a2273686f70227d2c22656e766f794f7665727269646573223a22736861646f77227d2c22726f75746573223a5b7b226e616d65223a226f7264657273222c2264657363223a22e8aea2e58d95e69c8de58aa12c207769746820612074656e7468206f66206974732074726166666963206f6e207468652063616e617279222c226d61746368223a7b227061746873223a5b222f6170692f6f726465722f7b69647d2f2a2a225d2c227265676578223a5b222f765c5c642b2f6f72646572225d2c226d6574686f6473223a5b22474554222c22504f5354225d2c22686f737473223a5b222a2e73686f702e74657374225d2c2268656164657273223a7b22582d4368616e6e656c223a7b22707265666978223a22617070227d2c22582d54656e616e74223a7b22636f6e7461696e73223a2265617374227d7d2c227175657279223a7b226c616e67223a7b226578616374223a227a68227d2c2276696577223a7b227265676578223a2266756c6c7c73686f7274227d7d7d2c22757073747265616d73223a5b226c623a2f2f6f726465722d73657276696365222c22687474703a2f2f3132372e302e302e313a39225d2c2277656967687473223a7b226c623a2f2f6f726465722d73657276696365223a397d2c227374726970507265666978223a312c2272657772697465223a7b227265676578223a225e2f6f726465722f282e2a29222c22746f223a222f2431227d2c2270726566697850617468223a222f696e7465726e616c222c227072657365727665486f7374223a747275652c227265717565737448656164657273223a7b2272656d6f7665223a5b22582d4465627567225d2c22736574223a7b22582d45646765223a22736c75696365227d2c22616464223a7b22566961223a22736c75696365227d7d2c22726573706f6e736548656164657273223a7b2272656d6f7665223a5b22536572766572225d7d2c22636f7273223a7b226f726967696e73223a5b2268747470733a2f2f2a2e73686f702e74657374225d2c226d6574686f6473223a5b22474554225d2c2268656164657273223a5b22582d54656e616e74225d2c226578706f736548656164657273223a5b22582d546f74616c225d2c2263726564656e7469616c73223a747275652c226d6178416765223a2231306d227d2c22636f6e6e65637454696d656f7574223a223173222c2274696d656f7574223a223573222c2269646c6554696d656f7574223a22316d222c2263616e63656c4f6e48616e675570223a747275657d5d2c2267726f757073223a5b7b226e616d65223a22636f756e746564222c2264657363223a224c657473207468726565207265717565737473206279222c226d61746368223a7b227061746873223a5b222f636f756e746564225d7d2c227072696f72697479223a226c6f77227d2c7b226e616d65223a22636c6f736564222c2264657363223a22526566757365732065766572797468696e67222c226d61746368223a7b227061746873223a5b222f636c6f736564225d7d2c227072696f72697479223a2268696768227d2c7b226e616d65223a226d657465726564222c2264657363223a225768617420637573746f6d6572732070617920666f72222c226d61746368223a7b227061746873223a5b222f6d657465726564225d7d7d5d2c226c696d697473223a5b7b226e616d65223a227468726565222c2264657363223a225468726565206120646179222c227265736f75726365223a22636f756e746564222c227468726573686f6c64223a332c2277696e646f77223a22323468227d2c7b226e616d65223a2273687574222c2264657363223a225468652073616c65206973206f766572222c227265736f75726365223a22636c6f736564222c227468726573686f6c64223a302c227265667573616c223a7b22737461747573223a3431302c22626f6479223a22536f6c64206f7574222c22636f6e74656e7454797065223a22746578742f706c61696e222c2268656164657273223a7b22582d53616c65223a226f766572227d7d7d2c7b226e616d65223a227065722d75736572222c2264657363223a2253746f7073206f6e65206163636f756e742066726f6d20736372697074696e67207468652073616c65222c227265736f75726365223a226f7264657273222c226b6579223a5b226865616465723a582d557365722d4964222c22706172616d3a6964225d2c226d697373696e67223a22736b6970222c22616c676f726974686d223a22746f6b656e2d6275636b6574222c227468726573686f6c64223a35302c226275727374223a3130302c22636f7374223a322c22657863657074696f6e73223a7b227669702d312c37223a3530307d2c2273636f7065223a22636c7573746572222c226f7574616765223a227368617265222c226f75746167655468726573686f6c64223a32302c22666c6f774964223a313030317d2c7b226e616d65223a22706179222c2264657363223a225468652062616e6b20616c6c6f77732035302061207365636f6e64222c227265736f75726365223a226f7264657273222c22616c676f726974686d223a226c65616b792d6275636b6574222c227468726573686f6c64223a35302c226d617857616974223a223230306d73222c227761726d5570223a22313073227d2c7b226e616d65223a22626f7473222c2264657363223a22437261776c65727320676574206c6974746c65222c227265736f75726365223a226f726465722e2a222c227265676578223a747275652c226b6579223a5b226865616465723a557365722d4167656e74225d2c226b657946696c746572223a7b22636f6e7461696e73223a22626f74227d2c22616c676f726974686d223a2266697865642d77696e646f77222c227468726573686f6c64223a302e352c227265667573616c223a7b227265646972656374223a222f62757379227d2c226d6f6465223a22736861646f77227d2c7b226e616d65223a227265706f727473222c2264657363223a22526561647320676976652077617920746f20777269746573222c227265736f75726365223a227265706f7274222c227468726573686f6c64223a3130302c226f726967696e223a226f74686572222c2272656c61746564223a226f7264657273227d2c7b226e616d65223a2273746f636b222c2264657363223a224f6e6c792077697468696e20636865636b6f7574222c227265736f75726365223a2273746f636b222c22616c676f726974686d223a22636f6e63757272656e6379222c227468726573686f6c64223a382c22636861696e223a22636865636b6f7574222c226d6f6465223a226f6666227d2c7b226e616d65223a226c6567616379222c2264657363223a22412067726f75702074686174204a61766120646566696e6573222c227265736f75726365223a226c65676163792d617069222c2261706947726f7570223a747275652c227468726573686f6c64223a31307d2c7b226e616d65223a22726f6f6d222c2264657363223a2257686174207365617263682063616e2074616b65222c227265736f75726365223a22736561726368222c22616c676f726974686d223a226164617074697665222c22666169724279223a5b226865616465723a582d557365722d4964222c226970225d7d2c7b226e616d65223a22696e636c75646564222c2264657363223a2257686174206561636820706c616e20696e636c7564657320696e20323420686f757273222c227265736f75726365223a226d657465726564222c226b6579223a5b2271756572793a637573746f6d6572225d2c227468726573686f6c64223a322c2277696e646f77223a22323468222c2262616e466f72223a2237323068222c227469657273223a7b2270726f223a313030307d2c2273636f7065223a22636c7573746572227d2c7b226e616d65223a226d6f6e74686c79222c2264657363223a22546865206d6f64656c277320746f6b656e7320696e206561636820706c616e222c227265736f75726365223a22617373697374616e74222c226b6579223a5b226a77743a737562225d2c22616c676f726974686d223a2266697865642d77696e646f77222c227468726573686f6c64223a31303030302c2277696e646f77223a226d6f6e7468222c2274696d655a6f6e65223a22417369612f5368616e67686169222c22636f737446726f6d223a226865616465723a582d546f6b656e732d55736564222c227469657273223a7b2270726f223a313030303030307d2c22746965724279223a226a77743a706c616e222c2273636f7065223a22636c7573746572227d2c7b226e616d65223a226c6f67696e73222c2264657363223a2243726564656e7469616c207374756666696e67222c227265736f75726365223a226c6f67696e222c226b6579223a5b22626f64793a757365726e616d65225d2c227468726573686f6c64223a352c2277696e646f77223a2231306d222c22636f756e745768656e223a7b22737461747573223a5b3430315d7d2c2262616e466f72223a2231356d227d2c7b226e616d65223a2265646765222c2264657363223a22416e7920706c616e222c227265736f75726365223a2265646765222c2264657363726970746f72223a5b22706c616e225d2c226b6579223a5b2264657363726970746f723a706c616e225d2c227468726573686f6c64223a357d2c7b226e616d65223a22656467652d766970222c2264657363223a224c696674732074686520706c616e2773206c696d6974222c227265736f75726365223a2265646765222c2264657363726970746f72223a5b227669703d796573225d2c227265706c61636573223a5b2265646765225d2c227468726573686f6c64223a35307d5d2c22627265616b657273223a5b7b226e616d65223a22736c6f772d6f7264657273222c2264657363223a224769766573206120736c6f77206f72646572207365727669636520726f6f6d222c227265736f75726365223a226f726465722e2a222c227265676578223a747275652c227374726174656779223a22736c6f772d726174696f222c227468726573686f6c64223a302e352c22736c6f7765725468616e223a223330306d73222c226d696e5265717565737473223a32302c2277696e646f77223a223573222c226f70656e466f72223a22313573222c2270726f626554696d656f7574223a223273222c2266616c6c6261636b223a7b22737461747573223a3230302c22626f6479223a227b5c226f72646572735c223a5b5d7d227d2c226d6f6465223a22736861646f77227d5d2c22616363657373223a5b7b226e616d65223a22706172746e657273222c2264657363223a22506172746e6572206e6574776f726b73206f6e6c79222c227265736f75726365223a226f7264657273222c226b6579223a5b226970225d2c22616c6c6f77223a5b223139322e302e322e302f3234222c22323030313a6462383a3a2f3332225d7d2c7b226e616d65223a2262616e6e6564222c2264657363223a224b6e6f776e2073637269707473222c227265736f75726365223a226f726465722e2a222c227265676578223a747275652c226b6579223a5b22636f6f6b69653a73657373696f6e225d2c2264656e79223a5b227368613235363a32633236623436623638666663363866663939623435336331643330343133343133343232643730363438336266613066393861356538383632363665376165225d2c226d6f6465223a22736861646f77227d5d2c2273797374656d223a5b7b226e616d65223a226c6173742d6c696e65222c2264657363223a225368656473206c6f6164206265666f72652074686520686f73742066616c6c73206f766572222c226d6178437075223a302e382c226d61784c6f6164223a36342c226d6178517073223a393030302c226d6178436f6e63757272656e6379223a3530302c226d61784c6174656e6379223a223273222c22666169724279223a5b226970225d2c226d6f6465223a22736861646f77227d5d7d7d7d', false, false);
INSERT INTO public.apps OVERRIDING SYSTEM VALUE VALUES (3, 'trial', 2, 1799043210075, '\x7b22666f726d6174223a312c227369676e6174757265223a2231307556516657705263414d7434416f58774c707a45526c4a796e76707456794e676265664a4f6b79637766445366306769546f5a7467665175495871696430304a6375517164706d684d6977432f304f6b553044513d3d222c2263616e617279223a7b22706c616e223a322c226c6162656c73223a7b227a6f6e65223a2261227d2c2273696e6365223a322c22737461676573223a5b7b226368616e676573223a5b7b2272756c65223a22746f74616c222c22736574223a7b227468726573686f6c64223a35307d7d5d7d5d7d2c2263616e6172795369676e6174757265223a22474d4b754d4d656c75704a7538694f3956584f5a472b56564f424a376642646d6d516d4168696269504f6c5232547250696b303833496c726f2f6845386f684c50764c6c576c37796c724d30513458535656315a43773d3d222c2268616e646f76657273223a5b7b2266726f6d223a22306f476c7838314a726e3459614d56677741316b6c765935716e494c574675574977786c6949753677676b3d222c22746f223a226f79474e776d576e4679546c316756354f744732397269695431432b53396f3876673730547843304944773d222c227369676e6174757265223a22576457476b455231716441686e7a447831326d676e6f61785945496c5552354f707a49704d43767a7272667845343759534a73736b616944534d374857636e793536683635664d78693142736f4f3162462f344544513d3d227d5d2c2272656c65617365223a7b22617070223a22747269616c222c2276657273696f6e223a322c22736571223a313739393034333231303037352c2272756c6573223a7b226c696d697473223a5b7b226e616d65223a22746f74616c222c2264657363223a22546865206361636865222c227265736f75726365223a222a222c227468726573686f6c64223a3130307d5d7d7d7d', false, false);
INSERT INTO public.apps OVERRIDING SYSTEM VALUE VALUES (4, 'shop-trial', 2, 1799043210159, '\x7b22666f726d6174223a312c227369676e6174757265223a2236456e4232515650343149753252435949316673485037334d734b4c6e727775526948774b6e6c575145482f584170384e44666c6d515a776f776f2b544b42546a6561313733597a727330793056656d706a797042413d3d222c2268616e646f76657273223a5b7b2266726f6d223a22306f476c7838314a726e3459614d56677741316b6c765935716e494c574675574977786c6949753677676b3d222c22746f223a226f79474e776d576e4679546c316756354f744732397269695431432b53396f3876673730547843304944773d222c227369676e6174757265223a22576457476b455231716441686e7a447831326d676e6f61785945496c5552354f707a49704d43767a7272667845343759534a73736b616944534d374857636e793536683635664d78693142736f4f3162462f344544513d3d227d5d2c2272656c65617365223a7b22617070223a2273686f702d747269616c222c2276657273696f6e223a322c22736571223a313739393034333231303135392c2272756c6573223a7b226c696d697473223a5b7b226e616d65223a22746f74616c222c2264657363223a22546865206361636865222c227265736f75726365223a222a222c227468726573686f6c64223a3130307d5d7d7d7d', false, false);
INSERT INTO public.apps OVERRIDING SYSTEM VALUE VALUES (5, 'sale', 2, 1799043303180, '\x7b22666f726d6174223a312c227369676e6174757265223a22446f2b416e314168703165646f684b397753464c56365335584a6d684769595654534f344f3978364a4e56435338377a6c2f3659526758597258524c61476e5474396d696e4158362b6465664c4f34415a64554244773d3d222c22656e6473223a5b7b226174223a22323032372d30312d30345430363a31353a31332e3138303636363338385a222c22706c616e223a332c226368616e676573223a5b7b2272756c65223a22746f74616c222c22736574223a7b227468726573686f6c64223a3130307d7d5d7d5d2c22656e64735369676e6174757265223a225851546b304e3067324769316a504c3652694b737738553133345a7575573556463439304c2f4e7748654648385666307155677a72745178534851614c51313633684535586551613243357a6f52726d4259775844673d3d222c2268616e646f76657273223a5b7b2266726f6d223a22306f476c7838314a726e3459614d56677741316b6c765935716e494c574675574977786c6949753677676b3d222c22746f223a226f79474e776d576e4679546c316756354f744732397269695431432b53396f3876673730547843304944773d222c227369676e6174757265223a22576457476b455231716441686e7a447831326d676e6f61785945496c5552354f707a49704d43767a7272667845343759534a73736b616944534d374857636e793536683635664d78693142736f4f3162462f344544513d3d227d5d2c2272656c65617365223a7b22617070223a2273616c65222c2276657273696f6e223a322c22736571223a313739393034333330333138302c2272756c6573223a7b226c696d697473223a5b7b226e616d65223a22746f74616c222c2264657363223a22546865206461746162617365222c227265736f75726365223a222a222c227468726573686f6c64223a3930307d5d7d7d7d', false, false);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-04 06:13:29.013618+00', 'bootstrap', '', 'publish', 1, 1, '', 'set by a test', 27, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-04 06:13:29.063016+00', 'bootstrap', '', 'publish', 1, 2, '', 'set by a test', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-04 06:13:29.078711+00', 'bootstrap', '', 'publish', 1, 3, '', 'set by a test', 27, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (4, '2027-01-04 06:13:29.154184+00', 'bootstrap', '', 'rollback', 1, 4, 'v2', '删错了', 27, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (5, '2027-01-04 06:13:29.171075+00', 'bootstrap', '', 'publish', 2, 1, '', 'set by a test', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (6, '2027-01-04 06:13:29.244524+00', 'bootstrap', '', 'archive-app', 2, NULL, '', 'No longer sold', 0, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (7, '2027-01-04 06:13:29.377141+00', 'bootstrap', '', 'add-user', NULL, NULL, 'lin', '', 2, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (8, '2027-01-04 06:13:29.468539+00', 'bootstrap', '', 'add-channel', NULL, NULL, 'oncall', '', 4, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (9, '2027-01-04 06:13:29.563382+00', 'bootstrap', '', 'add-alert', 1, NULL, 'Refusals', '', 4, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (10, '2027-01-04 06:13:29.620841+00', 'bootstrap', '', 'save-plan', 1, NULL, '#1 sale', 'More buyers', 0, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (11, '2027-01-04 06:13:29.687437+00', 'bootstrap', '', 'set-tiers', 1, NULL, 'added 1, changed 0, removed 0', 'Paid', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (12, '2027-01-04 06:13:29.757609+00', 'bootstrap', '', 'add-service-account', NULL, NULL, 'ci', '', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (13, '2027-01-04 06:13:29.821978+00', 'bootstrap', '', 'issue-service-token', NULL, NULL, 'ci/pipeline', '', 0, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (14, '2027-01-04 06:13:29.876077+00', 'bootstrap', '', 'replace-key', NULL, NULL, 'oyGNwmWnFyTl1gV5OtG29riiT1C+S9o8vg70TxC0IDw=', 'Yearly', 0, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (15, '2027-01-04 06:13:29.893394+00', 'bootstrap', '', 'publish', 3, 1, '', 'set by a test', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (16, '2027-01-04 06:13:30.088226+00', 'bootstrap', '', 'start-canary', 3, 2, '#2', 'Zone a first', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (17, '2027-01-04 06:13:30.104879+00', 'bootstrap', '', 'publish', 4, 1, '', 'set by a test', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (18, '2027-01-04 06:13:30.164367+00', 'bootstrap', '', 'promote', 4, 2, 'trial v2', 'As tried', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (19, '2027-01-04 06:13:30.228195+00', 'bootstrap', '', 'issue-token', 1, NULL, 'gateways', '', 0, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (20, '2027-01-04 06:15:03.12019+00', 'bootstrap', '', 'publish', 5, 1, '', 'set by a test', 1, NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (21, '2027-01-04 06:15:03.189986+00', 'bootstrap', '', 'publish', 5, 2, '', 'Flash sale', 1, NULL);
INSERT INTO public.audit_changes VALUES (1, 1, NULL, '{"kind":"settings","rule":"","field":"originHeader","old":"X-Sluice-Origin","new":"X-Caller"}');
INSERT INTO public.audit_changes VALUES (1, 2, NULL, '{"kind":"settings","rule":"","field":"jwt.jwks","old":null,"new":"http://127.0.0.1:9/keys"}');
INSERT INTO public.audit_changes VALUES (1, 3, NULL, '{"kind":"settings","rule":"","field":"jwt.issuer","old":null,"new":"https://id.shop.test"}');
INSERT INTO public.audit_changes VALUES (1, 4, NULL, '{"kind":"settings","rule":"","field":"jwt.audience","old":null,"new":"shop"}');
INSERT INTO public.audit_changes VALUES (1, 5, NULL, '{"kind":"settings","rule":"","field":"envoyOverrides","old":"enforce","new":"shadow"}');
INSERT INTO public.audit_changes VALUES (1, 6, 1, '{"kind":"route","rule":"orders","field":"","old":null,"new":{"cancelOnHangUp":true,"connectTimeout":"1s","cors":{"credentials":true,"exposeHeaders":["X-Total"],"headers":["X-Tenant"],"maxAge":"10m","methods":["GET"],"origins":["https://*.shop.test"]},"desc":"订单服务, with a tenth of its traffic on the canary","idleTimeout":"1m","match":{"headers":{"X-Channel":{"prefix":"app"},"X-Tenant":{"contains":"east"}},"hosts":["*.shop.test"],"methods":["GET","POST"],"paths":["/api/order/{id}/**"],"query":{"lang":{"exact":"zh"},"view":{"regex":"full|short"}},"regex":["/v\\d+/order"]},"name":"orders","prefixPath":"/internal","preserveHost":true,"requestHeaders":{"add":{"Via":"sluice"},"remove":["X-Debug"],"set":{"X-Edge":"sluice"}},"responseHeaders":{"remove":["Server"]},"rewrite":{"regex":"^/order/(.*)","to":"/$1"},"stripPrefix":1,"timeout":"5s","upstreams":["lb://order-service","http://127.0.0.1:9"],"weights":{"lb://order-service":9}}}');
INSERT INTO public.audit_changes VALUES (1, 7, 2, '{"kind":"group","rule":"counted","field":"","old":null,"new":{"desc":"Lets three requests by","match":{"paths":["/counted"]},"name":"counted","priority":"low"}}');
INSERT INTO public.audit_changes VALUES (1, 8, 3, '{"kind":"group","rule":"closed","field":"","old":null,"new":{"desc":"Refuses everything","match":{"paths":["/closed"]},"name":"closed","priority":"high"}}');
INSERT INTO public.audit_changes VALUES (1, 9, 4, '{"kind":"group","rule":"metered","field":"","old":null,"new":{"desc":"What customers pay for","match":{"paths":["/metered"]},"name":"metered"}}');
INSERT INTO public.audit_changes VALUES (1, 10, 5, '{"kind":"limit","rule":"three","field":"","old":null,"new":{"desc":"Three a day","name":"three","resource":"counted","threshold":3,"window":"24h"}}');
INSERT INTO public.audit_changes VALUES (1, 11, 6, '{"kind":"limit","rule":"shut","field":"","old":null,"new":{"desc":"The sale is over","name":"shut","refusal":{"body":"Sold out","contentType":"text/plain","headers":{"X-Sale":"over"},"status":410},"resource":"closed","threshold":0}}');
INSERT INTO public.audit_changes VALUES (1, 12, 7, '{"kind":"limit","rule":"per-user","field":"","old":null,"new":{"algorithm":"token-bucket","burst":100,"cost":2,"desc":"Stops one account from scripting the sale","exceptions":{"vip-1,7":500},"flowId":1001,"key":["header:X-User-Id","param:id"],"missing":"skip","name":"per-user","outage":"share","outageThreshold":20,"resource":"orders","scope":"cluster","threshold":40}}');
INSERT INTO public.audit_changes VALUES (1, 13, 8, '{"kind":"limit","rule":"pay","field":"","old":null,"new":{"algorithm":"leaky-bucket","desc":"The bank allows 50 a second","maxWait":"200ms","name":"pay","resource":"orders","threshold":50,"warmUp":"10s"}}');
INSERT INTO public.audit_changes VALUES (1, 14, 9, '{"kind":"limit","rule":"bots","field":"","old":null,"new":{"algorithm":"fixed-window","desc":"Crawlers get little","key":["header:User-Agent"],"keyFilter":{"contains":"bot"},"mode":"shadow","name":"bots","refusal":{"redirect":"/busy"},"regex":true,"resource":"order.*","threshold":0.5}}');
INSERT INTO public.audit_changes VALUES (1, 15, 10, '{"kind":"limit","rule":"reports","field":"","old":null,"new":{"desc":"Reads give way to writes","name":"reports","origin":"other","related":"orders","resource":"report","threshold":100}}');
INSERT INTO public.audit_changes VALUES (1, 16, 11, '{"kind":"limit","rule":"stock","field":"","old":null,"new":{"algorithm":"concurrency","chain":"checkout","desc":"Only within checkout","mode":"off","name":"stock","resource":"stock","threshold":8}}');
INSERT INTO public.audit_changes VALUES (1, 17, 12, '{"kind":"limit","rule":"legacy","field":"","old":null,"new":{"apiGroup":true,"desc":"A group that Java defines","name":"legacy","resource":"legacy-api","threshold":10}}');
INSERT INTO public.audit_changes VALUES (1, 18, 13, '{"kind":"limit","rule":"room","field":"","old":null,"new":{"algorithm":"adaptive","desc":"What search can take","fairBy":["header:X-User-Id","ip"],"name":"room","resource":"search"}}');
INSERT INTO public.audit_changes VALUES (1, 19, 14, '{"kind":"limit","rule":"included","field":"","old":null,"new":{"banFor":"720h","desc":"What each plan includes in 24 hours","key":["query:customer"],"name":"included","resource":"metered","scope":"cluster","threshold":2,"tiers":{"pro":1000},"window":"24h"}}');
INSERT INTO public.audit_changes VALUES (1, 20, 15, '{"kind":"limit","rule":"monthly","field":"","old":null,"new":{"algorithm":"fixed-window","costFrom":"header:X-Tokens-Used","desc":"The model''s tokens in each plan","key":["jwt:sub"],"name":"monthly","resource":"assistant","scope":"cluster","threshold":10000,"tierBy":"jwt:plan","tiers":{"pro":1000000},"timeZone":"Asia/Shanghai","window":"month"}}');
INSERT INTO public.audit_changes VALUES (1, 21, 16, '{"kind":"limit","rule":"logins","field":"","old":null,"new":{"banFor":"15m","countWhen":{"status":[401]},"desc":"Credential stuffing","key":["body:username"],"name":"logins","resource":"login","threshold":5,"window":"10m"}}');
INSERT INTO public.audit_changes VALUES (1, 22, 17, '{"kind":"limit","rule":"edge","field":"","old":null,"new":{"desc":"Any plan","descriptor":["plan"],"key":["descriptor:plan"],"name":"edge","resource":"edge","threshold":5}}');
INSERT INTO public.audit_changes VALUES (1, 23, 18, '{"kind":"limit","rule":"edge-vip","field":"","old":null,"new":{"desc":"Lifts the plan''s limit","descriptor":["vip=yes"],"name":"edge-vip","replaces":["edge"],"resource":"edge","threshold":50}}');
INSERT INTO public.audit_changes VALUES (1, 24, 19, '{"kind":"breaker","rule":"slow-orders","field":"","old":null,"new":{"desc":"Gives a slow order service room","fallback":{"body":"{\"orders\":[]}","status":200},"minRequests":20,"mode":"shadow","name":"slow-orders","openFor":"15s","probeTimeout":"2s","regex":true,"resource":"order.*","slowerThan":"300ms","strategy":"slow-ratio","threshold":0.5,"window":"5s"}}');
INSERT INTO public.audit_changes VALUES (1, 25, 20, '{"kind":"access","rule":"partners","field":"","old":null,"new":{"allow":["192.0.2.0/24","2001:db8::/32"],"desc":"Partner networks only","key":["ip"],"name":"partners","resource":"orders"}}');
INSERT INTO public.audit_changes VALUES (1, 26, 21, '{"kind":"access","rule":"banned","field":"","old":null,"new":{"deny":["sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"],"desc":"Known scripts","key":["cookie:session"],"mode":"shadow","name":"banned","regex":true,"resource":"order.*"}}');
INSERT INTO public.audit_changes VALUES (1, 27, 22, '{"kind":"system","rule":"last-line","field":"","old":null,"new":{"desc":"Sheds load before the host falls over","fairBy":["ip"],"maxConcurrency":500,"maxCpu":0.8,"maxLatency":"2s","maxLoad":64,"maxQps":9000,"mode":"shadow","name":"last-line"}}');
INSERT INTO public.audit_changes VALUES (2, 1, 7, '{"kind":"limit","rule":"per-user","field":"threshold","old":40,"new":50}');
INSERT INTO public.audit_changes VALUES (3, 1, NULL, '{"kind":"settings","rule":"","field":"originHeader","old":"X-Caller","new":"X-Sluice-Origin"}');
INSERT INTO public.audit_changes VALUES (3, 2, NULL, '{"kind":"settings","rule":"","field":"jwt.jwks","old":"http://127.0.0.1:9/keys","new":null}');
INSERT INTO public.audit_changes VALUES (3, 3, NULL, '{"kind":"settings","rule":"","field":"jwt.issuer","old":"https://id.shop.test","new":null}');
INSERT INTO public.audit_changes VALUES (3, 4, NULL, '{"kind":"settings","rule":"","field":"jwt.audience","old":"shop","new":null}');
INSERT INTO public.audit_changes VALUES (3, 5, NULL, '{"kind":"settings","rule":"","field":"envoyOverrides","old":"shadow","new":"enforce"}');
INSERT INTO public.audit_changes VALUES (3, 6, 1, '{"kind":"route","rule":"orders","field":"","old":{"cancelOnHangUp":true,"connectTimeout":"1s","cors":{"credentials":true,"exposeHeaders":["X-Total"],"headers":["X-Tenant"],"maxAge":"10m","methods":["GET"],"origins":["https://*.shop.test"]},"desc":"订单服务, with a tenth of its traffic on the canary","idleTimeout":"1m","match":{"headers":{"X-Channel":{"prefix":"app"},"X-Tenant":{"contains":"east"}},"hosts":["*.shop.test"],"methods":["GET","POST"],"paths":["/api/order/{id}/**"],"query":{"lang":{"exact":"zh"},"view":{"regex":"full|short"}},"regex":["/v\\d+/order"]},"name":"orders","prefixPath":"/internal","preserveHost":true,"requestHeaders":{"add":{"Via":"sluice"},"remove":["X-Debug"],"set":{"X-Edge":"sluice"}},"responseHeaders":{"remove":["Server"]},"rewrite":{"regex":"^/order/(.*)","to":"/$1"},"stripPrefix":1,"timeout":"5s","upstreams":["lb://order-service","http://127.0.0.1:9"],"weights":{"lb://order-service":9}},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 7, 2, '{"kind":"group","rule":"counted","field":"","old":{"desc":"Lets three requests by","match":{"paths":["/counted"]},"name":"counted","priority":"low"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 8, 3, '{"kind":"group","rule":"closed","field":"","old":{"desc":"Refuses everything","match":{"paths":["/closed"]},"name":"closed","priority":"high"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 9, 4, '{"kind":"group","rule":"metered","field":"","old":{"desc":"What customers pay for","match":{"paths":["/metered"]},"name":"metered"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 10, 5, '{"kind":"limit","rule":"three","field":"","old":{"desc":"Three a day","name":"three","resource":"counted","threshold":3,"window":"24h"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 11, 6, '{"kind":"limit","rule":"shut","field":"","old":{"desc":"The sale is over","name":"shut","refusal":{"body":"Sold out","contentType":"text/plain","headers":{"X-Sale":"over"},"status":410},"resource":"closed","threshold":0},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 12, 7, '{"kind":"limit","rule":"per-user","field":"","old":{"algorithm":"token-bucket","burst":100,"cost":2,"desc":"Stops one account from scripting the sale","exceptions":{"vip-1,7":500},"flowId":1001,"key":["header:X-User-Id","param:id"],"missing":"skip","name":"per-user","outage":"share","outageThreshold":20,"resource":"orders","scope":"cluster","threshold":50},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 13, 8, '{"kind":"limit","rule":"pay","field":"","old":{"algorithm":"leaky-bucket","desc":"The bank allows 50 a second","maxWait":"200ms","name":"pay","resource":"orders","threshold":50,"warmUp":"10s"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 14, 9, '{"kind":"limit","rule":"bots","field":"","old":{"algorithm":"fixed-window","desc":"Crawlers get little","key":["header:User-Agent"],"keyFilter":{"contains":"bot"},"mode":"shadow","name":"bots","refusal":{"redirect":"/busy"},"regex":true,"resource":"order.*","threshold":0.5},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 15, 10, '{"kind":"limit","rule":"reports","field":"","old":{"desc":"Reads give way to writes","name":"reports","origin":"other","related":"orders","resource":"report","threshold":100},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 16, 11, '{"kind":"limit","rule":"stock","field":"","old":{"algorithm":"concurrency","chain":"checkout","desc":"Only within checkout","mode":"off","name":"stock","resource":"stock","threshold":8},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 17, 12, '{"kind":"limit","rule":"legacy","field":"","old":{"apiGroup":true,"desc":"A group that Java defines","name":"legacy","resource":"legacy-api","threshold":10},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 18, 13, '{"kind":"limit","rule":"room","field":"","old":{"algorithm":"adaptive","desc":"What search can take","fairBy":["header:X-User-Id","ip"],"name":"room","resource":"search"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 19, 14, '{"kind":"limit","rule":"included","field":"","old":{"banFor":"720h","desc":"What each plan includes in 24 hours","key":["query:customer"],"name":"included","resource":"metered","scope":"cluster","threshold":2,"tiers":{"pro":1000},"window":"24h"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 20, 15, '{"kind":"limit","rule":"monthly","field":"","old":{"algorithm":"fixed-window","costFrom":"header:X-Tokens-Used","desc":"The model''s tokens in each plan","key":["jwt:sub"],"name":"monthly","resource":"assistant","scope":"cluster","threshold":10000,"tierBy":"jwt:plan","tiers":{"pro":1000000},"timeZone":"Asia/Shanghai","window":"month"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 21, 16, '{"kind":"limit","rule":"logins","field":"","old":{"banFor":"15m","countWhen":{"status":[401]},"desc":"Credential stuffing","key":["body:username"],"name":"logins","resource":"login","threshold":5,"window":"10m"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 22, 17, '{"kind":"limit","rule":"edge","field":"","old":{"desc":"Any plan","descriptor":["plan"],"key":["descriptor:plan"],"name":"edge","resource":"edge","threshold":5},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 23, 18, '{"kind":"limit","rule":"edge-vip","field":"","old":{"desc":"Lifts the plan''s limit","descriptor":["vip=yes"],"name":"edge-vip","replaces":["edge"],"resource":"edge","threshold":50},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 24, 19, '{"kind":"breaker","rule":"slow-orders","field":"","old":{"desc":"Gives a slow order service room","fallback":{"body":"{\"orders\":[]}","status":200},"minRequests":20,"mode":"shadow","name":"slow-orders","openFor":"15s","probeTimeout":"2s","regex":true,"resource":"order.*","slowerThan":"300ms","strategy":"slow-ratio","threshold":0.5,"window":"5s"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 25, 20, '{"kind":"access","rule":"partners","field":"","old":{"allow":["192.0.2.0/24","2001:db8::/32"],"desc":"Partner networks only","key":["ip"],"name":"partners","resource":"orders"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 26, 21, '{"kind":"access","rule":"banned","field":"","old":{"deny":["sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"],"desc":"Known scripts","key":["cookie:session"],"mode":"shadow","name":"banned","regex":true,"resource":"order.*"},"new":null}');
INSERT INTO public.audit_changes VALUES (3, 27, 22, '{"kind":"system","rule":"last-line","field":"","old":{"desc":"Sheds load before the host falls over","fairBy":["ip"],"maxConcurrency":500,"maxCpu":0.8,"maxLatency":"2s","maxLoad":64,"maxQps":9000,"mode":"shadow","name":"last-line"},"new":null}');
INSERT INTO public.audit_changes VALUES (4, 1, NULL, '{"kind":"settings","rule":"","field":"originHeader","old":"X-Sluice-Origin","new":"X-Caller"}');
INSERT INTO public.audit_changes VALUES (4, 2, NULL, '{"kind":"settings","rule":"","field":"jwt.jwks","old":null,"new":"http://127.0.0.1:9/keys"}');
INSERT INTO public.audit_changes VALUES (4, 3, NULL, '{"kind":"settings","rule":"","field":"jwt.issuer","old":null,"new":"https://id.shop.test"}');
INSERT INTO public.audit_changes VALUES (4, 4, NULL, '{"kind":"settings","rule":"","field":"jwt.audience","old":null,"new":"shop"}');
INSERT INTO public.audit_changes VALUES (4, 5, NULL, '{"kind":"settings","rule":"","field":"envoyOverrides","old":"enforce","new":"shadow"}');
INSERT INTO public.audit_changes VALUES (7, 1, NULL, '{"kind":"","rule":"","field":"role","old":null,"new":"viewer"}');
INSERT INTO public.audit_changes VALUES (7, 2, NULL, '{"kind":"","rule":"","field":"apps.shop","old":null,"new":"admin"}');
INSERT INTO public.audit_changes VALUES (8, 1, NULL, '{"kind":"","rule":"","field":"kind","old":null,"new":"webhook"}');
INSERT INTO public.audit_changes VALUES (4, 6, 1, '{"kind":"route","rule":"orders","field":"","old":null,"new":{"cancelOnHangUp":true,"connectTimeout":"1s","cors":{"credentials":true,"exposeHeaders":["X-Total"],"headers":["X-Tenant"],"maxAge":"10m","methods":["GET"],"origins":["https://*.shop.test"]},"desc":"订单服务, with a tenth of its traffic on the canary","idleTimeout":"1m","match":{"headers":{"X-Channel":{"prefix":"app"},"X-Tenant":{"contains":"east"}},"hosts":["*.shop.test"],"methods":["GET","POST"],"paths":["/api/order/{id}/**"],"query":{"lang":{"exact":"zh"},"view":{"regex":"full|short"}},"regex":["/v\\d+/order"]},"name":"orders","prefixPath":"/internal","preserveHost":true,"requestHeaders":{"add":{"Via":"sluice"},"remove":["X-Debug"],"set":{"X-Edge":"sluice"}},"responseHeaders":{"remove":["Server"]},"rewrite":{"regex":"^/order/(.*)","to":"/$1"},"stripPrefix":1,"timeout":"5s","upstreams":["lb://order-service","http://127.0.0.1:9"],"weights":{"lb://order-service":9}}}');
INSERT INTO public.audit_changes VALUES (4, 7, 2, '{"kind":"group","rule":"counted","field":"","old":null,"new":{"desc":"Lets three requests by","match":{"paths":["/counted"]},"name":"counted","priority":"low"}}');
INSERT INTO public.audit_changes VALUES (4, 8, 3, '{"kind":"group","rule":"closed","field":"","old":null,"new":{"desc":"Refuses everything","match":{"paths":["/closed"]},"name":"closed","priority":"high"}}');
INSERT INTO public.audit_changes VALUES (4, 9, 4, '{"kind":"group","rule":"metered","field":"","old":null,"new":{"desc":"What customers pay for","match":{"paths":["/metered"]},"name":"metered"}}');
INSERT INTO public.audit_changes VALUES (4, 10, 5, '{"kind":"limit","rule":"three","field":"","old":null,"new":{"desc":"Three a day","name":"three","resource":"counted","threshold":3,"window":"24h"}}');
INSERT INTO public.audit_changes VALUES (4, 11, 6, '{"kind":"limit","rule":"shut","field":"","old":null,"new":{"desc":"The sale is over","name":"shut","refusal":{"body":"Sold out","contentType":"text/plain","headers":{"X-Sale":"over"},"status":410},"resource":"closed","threshold":0}}');
INSERT INTO public.audit_changes VALUES (4, 12, 7, '{"kind":"limit","rule":"per-user","field":"","old":null,"new":{"algorithm":"token-bucket","burst":100,"cost":2,"desc":"Stops one account from scripting the sale","exceptions":{"vip-1,7":500},"flowId":1001,"key":["header:X-User-Id","param:id"],"missing":"skip","name":"per-user","outage":"share","outageThreshold":20,"resource":"orders","scope":"cluster","threshold":50}}');
INSERT INTO public.audit_changes VALUES (4, 13, 8, '{"kind":"limit","rule":"pay","field":"","old":null,"new":{"algorithm":"leaky-bucket","desc":"The bank allows 50 a second","maxWait":"200ms","name":"pay","resource":"orders","threshold":50,"warmUp":"10s"}}');
INSERT INTO public.audit_changes VALUES (4, 14, 9, '{"kind":"limit","rule":"bots","field":"","old":null,"new":{"algorithm":"fixed-window","desc":"Crawlers get little","key":["header:User-Agent"],"keyFilter":{"contains":"bot"},"mode":"shadow","name":"bots","refusal":{"redirect":"/busy"},"regex":true,"resource":"order.*","threshold":0.5}}');
INSERT INTO public.audit_changes VALUES (4, 15, 10, '{"kind":"limit","rule":"reports","field":"","old":null,"new":{"desc":"Reads give way to writes","name":"reports","origin":"other","related":"orders","resource":"report","threshold":100}}');
INSERT INTO public.audit_changes VALUES (4, 16, 11, '{"kind":"limit","rule":"stock","field":"","old":null,"new":{"algorithm":"concurrency","chain":"checkout","desc":"Only within checkout","mode":"off","name":"stock","resource":"stock","threshold":8}}');
INSERT INTO public.audit_changes VALUES (4, 17, 12, '{"kind":"limit","rule":"legacy","field":"","old":null,"new":{"apiGroup":true,"desc":"A group that Java defines","name":"legacy","resource":"legacy-api","threshold":10}}');
INSERT INTO public.audit_changes VALUES (4, 18, 13, '{"kind":"limit","rule":"room","field":"","old":null,"new":{"algorithm":"adaptive","desc":"What search can take","fairBy":["header:X-User-Id","ip"],"name":"room","resource":"search"}}');
INSERT INTO public.audit_changes VALUES (4, 19, 14, '{"kind":"limit","rule":"included","field":"","old":null,"new":{"banFor":"720h","desc":"What each plan includes in 24 hours","key":["query:customer"],"name":"included","resource":"metered","scope":"cluster","threshold":2,"tiers":{"pro":1000},"window":"24h"}}');
INSERT INTO public.audit_changes VALUES (4, 20, 15, '{"kind":"limit","rule":"monthly","field":"","old":null,"new":{"algorithm":"fixed-window","costFrom":"header:X-Tokens-Used","desc":"The model''s tokens in each plan","key":["jwt:sub"],"name":"monthly","resource":"assistant","scope":"cluster","threshold":10000,"tierBy":"jwt:plan","tiers":{"pro":1000000},"timeZone":"Asia/Shanghai","window":"month"}}');
INSERT INTO public.audit_changes VALUES (4, 21, 16, '{"kind":"limit","rule":"logins","field":"","old":null,"new":{"banFor":"15m","countWhen":{"status":[401]},"desc":"Credential stuffing","key":["body:username"],"name":"logins","resource":"login","threshold":5,"window":"10m"}}');
INSERT INTO public.audit_changes VALUES (4, 22, 17, '{"kind":"limit","rule":"edge","field":"","old":null,"new":{"desc":"Any plan","descriptor":["plan"],"key":["descriptor:plan"],"name":"edge","resource":"edge","threshold":5}}');
INSERT INTO public.audit_changes VALUES (4, 23, 18, '{"kind":"limit","rule":"edge-vip","field":"","old":null,"new":{"desc":"Lifts the plan''s limit","descriptor":["vip=yes"],"name":"edge-vip","replaces":["edge"],"resource":"edge","threshold":50}}');
INSERT INTO public.audit_changes VALUES (4, 24, 19, '{"kind":"breaker","rule":"slow-orders","field":"","old":null,"new":{"desc":"Gives a slow order service room","fallback":{"body":"{\"orders\":[]}","status":200},"minRequests":20,"mode":"shadow","name":"slow-orders","openFor":"15s","probeTimeout":"2s","regex":true,"resource":"order.*","slowerThan":"300ms","strategy":"slow-ratio","threshold":0.5,"window":"5s"}}');
INSERT INTO public.audit_changes VALUES (4, 25, 20, '{"kind":"access","rule":"partners","field":"","old":null,"new":{"allow":["192.0.2.0/24","2001:db8::/32"],"desc":"Partner networks only","key":["ip"],"name":"partners","resource":"orders"}}');
INSERT INTO public.audit_changes VALUES (4, 26, 21, '{"kind":"access","rule":"banned","field":"","old":null,"new":{"deny":["sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"],"desc":"Known scripts","key":["cookie:session"],"mode":"shadow","name":"banned","regex":true,"resource":"order.*"}}');
INSERT INTO public.audit_changes VALUES (4, 27, 22, '{"kind":"system","rule":"last-line","field":"","old":null,"new":{"desc":"Sheds load before the host falls over","fairBy":["ip"],"maxConcurrency":500,"maxCpu":0.8,"maxLatency":"2s","maxLoad":64,"maxQps":9000,"mode":"shadow","name":"last-line"}}');
INSERT INTO public.audit_changes VALUES (5, 1, 45, '{"kind":"limit","rule":"all","field":"","old":null,"new":{"desc":"Gone","name":"all","resource":"*","threshold":1}}');
INSERT INTO public.audit_changes VALUES (16, 1, 46, '{"kind":"limit","rule":"total","field":"threshold","old":100,"new":50}');
INSERT INTO public.audit_changes VALUES (8, 2, NULL, '{"kind":"","rule":"","field":"language","old":null,"new":"en"}');
INSERT INTO public.audit_changes VALUES (8, 3, NULL, '{"kind":"","rule":"","field":"url","old":null,"new":"***"}');
INSERT INTO public.audit_changes VALUES (8, 4, NULL, '{"kind":"","rule":"","field":"secret","old":null,"new":"***"}');
INSERT INTO public.audit_changes VALUES (9, 1, NULL, '{"kind":"","rule":"","field":"channels","old":null,"new":["oncall"]}');
INSERT INTO public.audit_changes VALUES (9, 2, NULL, '{"kind":"","rule":"","field":"condition","old":null,"new":"block-count"}');
INSERT INTO public.audit_changes VALUES (9, 3, NULL, '{"kind":"","rule":"","field":"threshold","old":null,"new":1000000}');
INSERT INTO public.audit_changes VALUES (9, 4, NULL, '{"kind":"","rule":"","field":"window","old":null,"new":"1m"}');
INSERT INTO public.audit_changes VALUES (11, 1, NULL, '{"kind":"tier","rule":"ann","field":"tier","old":null,"new":"pro"}');
INSERT INTO public.audit_changes VALUES (12, 1, NULL, '{"kind":"","rule":"","field":"role","old":null,"new":"editor"}');
INSERT INTO public.audit_changes VALUES (15, 1, 46, '{"kind":"limit","rule":"total","field":"","old":null,"new":{"desc":"The cache","name":"total","resource":"*","threshold":100}}');
INSERT INTO public.audit_changes VALUES (17, 1, 47, '{"kind":"limit","rule":"total","field":"","old":null,"new":{"desc":"The cache","name":"total","resource":"*","threshold":10}}');
INSERT INTO public.audit_changes VALUES (18, 1, 47, '{"kind":"limit","rule":"total","field":"threshold","old":10,"new":100}');
INSERT INTO public.audit_changes VALUES (20, 1, 48, '{"kind":"limit","rule":"total","field":"","old":null,"new":{"desc":"The database","name":"total","resource":"*","threshold":100}}');
INSERT INTO public.audit_changes VALUES (21, 1, 48, '{"kind":"limit","rule":"total","field":"threshold","old":100,"new":900}');
INSERT INTO public.bans VALUES (1, 'included', 't5HQbggVhYPN_RrVYXpN', 'bob', 1799043210354, 1801635210354, false, 1799043210366356);
INSERT INTO public.boots VALUES (3, 'EYLQ3ISEF64FLAIRLPJ4PL7TPL', 'vm-l3u2h3o6', 'gateway', 'vm', '127.0.0.1:28621', '{"seq": 1799043210075, "canary": 2, "labels": {"zone": "a"}, "source": "console", "version": 2, "signingKey": "oyGNwmWnFyTl1gV5OtG29riiT1C+S9o8vg70TxC0IDw=", "takesCanary": true, "takesHandovers": true}', 0, 0, false, '2027-01-04 06:13:29.94864+00', '2027-01-04 06:15:03.000356+00', '2027-01-04 06:13:29.94864+00', NULL, NULL, 'EQJMI4BZJCEC2SY3H2UVGDYUUS');
INSERT INTO public.boots VALUES (1, 'C3ARH3ZSDZO7HAVZBV755XXVFD', 'vm-7oeg2jqc', 'gateway', 'vm', '127.0.0.1:30300', '{"seq": 1799043209140, "error": "cannot fetch the JWKS at http://127.0.0.1:9/keys, so none of its tokens is verified: dial tcp 127.0.0.1:9: connect: connection refused", "rules": [{"rule": "included", "state": "split", "detail": "There is no Redis. This is the only instance, so it enforces the whole limit exactly."}, {"rule": "monthly", "state": "degraded", "detail": "Cannot fetch the JWKS at http://127.0.0.1:9/keys, so none of its tokens is verified: dial tcp 127.0.0.1:9: connect: connection refused."}, {"rule": "per-user", "state": "split", "detail": "There is no Redis. This is the only instance, so it enforces the whole limit exactly."}], "source": "console", "tierSeq": 1799043209682, "version": 4, "signingKey": "oyGNwmWnFyTl1gV5OtG29riiT1C+S9o8vg70TxC0IDw=", "takesCanary": true, "takesHandovers": true}', 2, 0, false, '2027-01-04 06:13:30.306274+00', '2027-01-04 06:15:03.056349+00', '2027-01-04 06:13:30.306274+00', '\xc2dc4a3ebba5b269fe07d39d4b16f530c8621241b112e5cf526d903f73128868', NULL, 'Y74FHOVA45PRN3BSHX3M4QEEP2');
INSERT INTO public.goose_db_version VALUES (1, 0, true, '2027-01-04 06:13:28.748699');
INSERT INTO public.goose_db_version VALUES (2, 1, true, '2027-01-04 06:13:28.758365');
INSERT INTO public.goose_db_version VALUES (3, 2, true, '2027-01-04 06:13:28.789953');
INSERT INTO public.goose_db_version VALUES (4, 3, true, '2027-01-04 06:13:28.805871');
INSERT INTO public.goose_db_version VALUES (5, 4, true, '2027-01-04 06:13:28.81631');
INSERT INTO public.goose_db_version VALUES (6, 5, true, '2027-01-04 06:13:28.829323');
INSERT INTO public.goose_db_version VALUES (7, 6, true, '2027-01-04 06:13:28.847573');
INSERT INTO public.goose_db_version VALUES (8, 7, true, '2027-01-04 06:13:28.85645');
INSERT INTO public.goose_db_version VALUES (9, 8, true, '2027-01-04 06:13:28.8619');
INSERT INTO public.goose_db_version VALUES (10, 9, true, '2027-01-04 06:13:28.865993');
INSERT INTO public.goose_db_version VALUES (11, 10, true, '2027-01-04 06:13:28.869201');
INSERT INTO public.goose_db_version VALUES (12, 12, true, '2027-01-04 06:13:28.874807');
INSERT INTO public.goose_db_version VALUES (13, 13, true, '2027-01-04 06:13:28.877483');
INSERT INTO public.goose_db_version VALUES (14, 14, true, '2027-01-04 06:13:28.878059');
INSERT INTO public.goose_db_version VALUES (15, 15, true, '2027-01-04 06:13:28.888845');
INSERT INTO public.goose_db_version VALUES (16, 16, true, '2027-01-04 06:13:28.889617');
INSERT INTO public.goose_db_version VALUES (17, 17, true, '2027-01-04 06:13:28.899799');
INSERT INTO public.goose_db_version VALUES (18, 18, true, '2027-01-04 06:13:28.905626');
INSERT INTO public.goose_db_version VALUES (19, 19, true, '2027-01-04 06:13:28.917442');
INSERT INTO public.goose_db_version VALUES (20, 20, true, '2027-01-04 06:13:28.91801');
INSERT INTO public.goose_db_version VALUES (21, 21, true, '2027-01-04 06:13:28.922765');
INSERT INTO public.links VALUES ('\xda937fa29ee81c342a5df54fff8c4ac0ccb34fb64b7eed60b98b0d1096d39880', NULL, '2027-01-05 06:13:28.940504+00');
INSERT INTO public.outbox VALUES (1, 1, 'pending', '');
INSERT INTO public.outbox VALUES (1, 2, 'pending', '');
INSERT INTO public.outbox VALUES (1, 3, 'pending', '');
INSERT INTO public.outbox VALUES (2, 1, 'pending', '');
INSERT INTO public.outbox VALUES (1, 4, 'pending', '');
INSERT INTO public.outbox VALUES (3, 1, 'pending', '');
INSERT INTO public.outbox VALUES (3, 2, 'pending', '');
INSERT INTO public.outbox VALUES (4, 1, 'pending', '');
INSERT INTO public.outbox VALUES (4, 2, 'pending', '');
INSERT INTO public.outbox VALUES (5, 1, 'pending', '');
INSERT INTO public.outbox VALUES (5, 2, 'pending', '');
INSERT INTO public.plans VALUES (1, 2, 'sale', 'draft', true, '{shop}', NULL, NULL, '{"id":1,"name":"sale","reason":"More buyers","expiresIn":"2h","state":"draft","action":"start-plan","revision":1,"authors":["bootstrap"],"apps":[{"app":"shop","baseVersion":4,"shown":"fd2292ba31bf52e2d7a5a3de20873d46bb9b713c74e00fc7665580d7fa215d9b"}],"created":"2027-01-04T06:13:29.61466544Z"}', '{"shop":[{"rule":"pay","set":{"threshold":90}}]}', '{}');
INSERT INTO public.plans VALUES (2, 1, '', 'running', true, '{trial}', '2027-01-04 06:13:30.075431+00', NULL, '{"id":2,"reason":"Zone a first","canary":{"labels":{"zone":"a"}},"state":"running","action":"publish","revision":1,"authors":["bootstrap"],"fromFile":true,"apps":[{"app":"trial","byAdmin":true,"baseVersion":1,"shown":"3b520bdbc0b404cd7bd9c43e45ec467dd7412ee1af57c70510fbedb7d1c3d807","trial":{"version":2}}],"created":"2027-01-04T06:13:30.084473961Z","started":"2027-01-04T06:13:30.075431485Z"}', '{"trial":[{"rule":"total","set":{"threshold":50}}]}', '{}');
INSERT INTO public.plans VALUES (3, 1, '', 'running', true, '{sale}', '2027-01-04 06:15:13.180666+00', NULL, '{"id":3,"reason":"Flash sale","expiresIn":"10s","state":"running","action":"publish","revision":1,"authors":["bootstrap"],"apps":[{"app":"sale","byAdmin":true,"baseVersion":1,"startVersion":2}],"created":"2027-01-04T06:15:03.186511549Z","started":"2027-01-04T06:15:03.180666388Z","ends":"2027-01-04T06:15:13.180666388Z"}', '{"sale":[{"rule":"total","set":{"threshold":900}}]}', '{"sale":{"settings":[{},{}],"marks":[{"name":"total","before":["limit",{"name":"total","desc":"The database","resource":"*","threshold":100}],"after":["limit",{"name":"total","desc":"The database","resource":"*","threshold":900}],"fields":["threshold"]}]}}');
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.351825+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86399999, '9db43e22116c74a31cf43dec2cc61fed', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.351941+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86399999, 'f25070065076e83c7a8467ff941531a4', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.352048+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86399999, 'e0bc7d78d376346522f122ea15788255', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.352143+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86399999, 'a7e7f26c4816e458b0e7ade1427b73d9', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.352233+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86399999, 'c15cf7be17eb7f9f5b20d24b02b9a193', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.352355+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86399999, 'e155002924a7712d2baf4b33e5011ef4', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.352435+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86399999, '6fcdcfd9848ff2dabbe72f67ea2990bb', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.354735+00', 'vm-7oeg2jqc', 1799043209140, 'included', 'metered', 429, 2591999999, '77921d52919baf4e7291025fcf012ecf', 'bob', false, '127.0.0.1', 'GET', '127.0.0.1', '/metered', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.354834+00', 'vm-7oeg2jqc', 1799043209140, 'included', 'metered', 429, 2591999999, '301b381c27765d17c03b738e7a18dec7', 'bob', false, '127.0.0.1', 'GET', '127.0.0.1', '/metered', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:13:30.354924+00', 'vm-7oeg2jqc', 1799043209140, 'included', 'metered', 429, 2591999999, '90d1884a3e2e9e76f6a25470894a6b06', 'bob', false, '127.0.0.1', 'GET', '127.0.0.1', '/metered', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:15:00.45271+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86309899, '52aa950d6199bb2d048ae6fb319dd3ef', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:15:00.452921+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86309898, '17b4232cdaf91cb5035b719aeb76dabd', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:15:00.453031+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86309898, '4c79a78330ef4c45c219dd3418241bc0', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:15:00.453119+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86309898, 'f2af52f72ece362129e1353c258c860f', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.refusals VALUES (1, '2027-01-04 06:15:00.453225+00', 'vm-7oeg2jqc', 1799043209140, 'three', 'counted', 429, 86309898, '12fac8f3c0d68a89fcc14efa95f2c15e', '', false, '127.0.0.1', 'GET', '127.0.0.1', '/counted', '', 0);
INSERT INTO public.releases VALUES (1, 1, 1799043208959, 1, 22, '{"jwt": {"jwks": "http://127.0.0.1:9/keys", "issuer": "https://id.shop.test", "audience": "shop"}, "originHeader": "X-Caller", "envoyOverrides": "shadow"}', '{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22}', NULL, false, '');
INSERT INTO public.releases VALUES (1, 2, 1799043209035, 2, 22, '{"jwt": {"jwks": "http://127.0.0.1:9/keys", "issuer": "https://id.shop.test", "audience": "shop"}, "originHeader": "X-Caller", "envoyOverrides": "shadow"}', NULL, NULL, false, '');
INSERT INTO public.releases VALUES (1, 3, 1799043209069, 3, 0, '{}', '{}', NULL, false, '');
INSERT INTO public.releases VALUES (1, 4, 1799043209140, 4, 22, '{"jwt": {"jwks": "http://127.0.0.1:9/keys", "issuer": "https://id.shop.test", "audience": "shop"}, "originHeader": "X-Caller", "envoyOverrides": "shadow"}', '{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22}', '{}', false, '');
INSERT INTO public.releases VALUES (2, 1, 1799043209164, 5, 1, '{}', '{45}', NULL, false, '');
INSERT INTO public.releases VALUES (3, 1, 1799043209885, 15, 1, '{}', '{46}', NULL, false, '');
INSERT INTO public.releases VALUES (3, 2, 1799043210075, 16, 1, '{}', NULL, NULL, false, '');
INSERT INTO public.releases VALUES (4, 1, 1799043210101, 17, 1, '{}', '{47}', NULL, false, '');
INSERT INTO public.releases VALUES (4, 2, 1799043210159, 18, 1, '{}', NULL, NULL, false, 'trial v2');
INSERT INTO public.releases VALUES (5, 1, 1799043303114, 20, 1, '{}', '{48}', NULL, false, '');
INSERT INTO public.releases VALUES (5, 2, 1799043303180, 21, 1, '{}', NULL, NULL, true, '');
INSERT INTO public.revisions VALUES (1, 7, 1, 2, 'limit', '{"key": ["header:X-User-Id", "param:id"], "cost": 2, "desc": "Stops one account from scripting the sale", "name": "per-user", "burst": 100, "scope": "cluster", "flowId": 1001, "outage": "share", "missing": "skip", "resource": "orders", "algorithm": "token-bucket", "threshold": 40, "exceptions": {"vip-1,7": 500}, "outageThreshold": 20}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 2, 1, 3, 'group', '{"desc": "Lets three requests by", "name": "counted", "match": {"paths": ["/counted"]}, "priority": "low"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 3, 1, 3, 'group', '{"desc": "Refuses everything", "name": "closed", "match": {"paths": ["/closed"]}, "priority": "high"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 4, 1, 3, 'group', '{"desc": "What customers pay for", "name": "metered", "match": {"paths": ["/metered"]}}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 3, 4, NULL, 'group', '{"desc": "Refuses everything", "name": "closed", "match": {"paths": ["/closed"]}, "priority": "high"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 4, 4, NULL, 'group', '{"desc": "What customers pay for", "name": "metered", "match": {"paths": ["/metered"]}}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 5, 4, NULL, 'limit', '{"desc": "Three a day", "name": "three", "window": "24h", "resource": "counted", "threshold": 3}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 6, 4, NULL, 'limit', '{"desc": "The sale is over", "name": "shut", "refusal": {"body": "Sold out", "status": 410, "headers": {"X-Sale": "over"}, "contentType": "text/plain"}, "resource": "closed", "threshold": 0}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 7, 4, NULL, 'limit', '{"key": ["header:X-User-Id", "param:id"], "cost": 2, "desc": "Stops one account from scripting the sale", "name": "per-user", "burst": 100, "scope": "cluster", "flowId": 1001, "outage": "share", "missing": "skip", "resource": "orders", "algorithm": "token-bucket", "threshold": 50, "exceptions": {"vip-1,7": 500}, "outageThreshold": 20}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 8, 4, NULL, 'limit', '{"desc": "The bank allows 50 a second", "name": "pay", "warmUp": "10s", "maxWait": "200ms", "resource": "orders", "algorithm": "leaky-bucket", "threshold": 50}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 9, 4, NULL, 'limit', '{"key": ["header:User-Agent"], "desc": "Crawlers get little", "mode": "shadow", "name": "bots", "regex": true, "refusal": {"redirect": "/busy"}, "resource": "order.*", "algorithm": "fixed-window", "keyFilter": {"contains": "bot"}, "threshold": 0.5}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 10, 4, NULL, 'limit', '{"desc": "Reads give way to writes", "name": "reports", "origin": "other", "related": "orders", "resource": "report", "threshold": 100}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 11, 4, NULL, 'limit', '{"desc": "Only within checkout", "mode": "off", "name": "stock", "chain": "checkout", "resource": "stock", "algorithm": "concurrency", "threshold": 8}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 12, 4, NULL, 'limit', '{"desc": "A group that Java defines", "name": "legacy", "apiGroup": true, "resource": "legacy-api", "threshold": 10}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 13, 4, NULL, 'limit', '{"desc": "What search can take", "name": "room", "fairBy": ["header:X-User-Id", "ip"], "resource": "search", "algorithm": "adaptive"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 14, 4, NULL, 'limit', '{"key": ["query:customer"], "desc": "What each plan includes in 24 hours", "name": "included", "scope": "cluster", "tiers": {"pro": 1000}, "banFor": "720h", "window": "24h", "resource": "metered", "threshold": 2}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 15, 4, NULL, 'limit', '{"key": ["jwt:sub"], "desc": "The model''s tokens in each plan", "name": "monthly", "scope": "cluster", "tiers": {"pro": 1000000}, "tierBy": "jwt:plan", "window": "month", "costFrom": "header:X-Tokens-Used", "resource": "assistant", "timeZone": "Asia/Shanghai", "algorithm": "fixed-window", "threshold": 10000}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 16, 4, NULL, 'limit', '{"key": ["body:username"], "desc": "Credential stuffing", "name": "logins", "banFor": "15m", "window": "10m", "resource": "login", "countWhen": {"status": [401]}, "threshold": 5}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 17, 4, NULL, 'limit', '{"key": ["descriptor:plan"], "desc": "Any plan", "name": "edge", "resource": "edge", "threshold": 5, "descriptor": ["plan"]}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 18, 4, NULL, 'limit', '{"desc": "Lifts the plan''s limit", "name": "edge-vip", "replaces": ["edge"], "resource": "edge", "threshold": 50, "descriptor": ["vip=yes"]}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 19, 4, NULL, 'breaker', '{"desc": "Gives a slow order service room", "mode": "shadow", "name": "slow-orders", "regex": true, "window": "5s", "openFor": "15s", "fallback": {"body": "{\"orders\":[]}", "status": 200}, "resource": "order.*", "strategy": "slow-ratio", "threshold": 0.5, "slowerThan": "300ms", "minRequests": 20, "probeTimeout": "2s"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 20, 4, NULL, 'access', '{"key": ["ip"], "desc": "Partner networks only", "name": "partners", "allow": ["192.0.2.0/24", "2001:db8::/32"], "resource": "orders"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 21, 4, NULL, 'access', '{"key": ["cookie:session"], "deny": ["sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"], "desc": "Known scripts", "mode": "shadow", "name": "banned", "regex": true, "resource": "order.*"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 22, 4, NULL, 'system', '{"desc": "Sheds load before the host falls over", "mode": "shadow", "name": "last-line", "fairBy": ["ip"], "maxCpu": 0.8, "maxQps": 9000, "maxLoad": 64, "maxLatency": "2s", "maxConcurrency": 500}', DEFAULT);
INSERT INTO public.revisions VALUES (2, 45, 1, NULL, 'limit', '{"desc": "Gone", "name": "all", "resource": "*", "threshold": 1}', DEFAULT);
INSERT INTO public.revisions VALUES (3, 46, 1, NULL, 'limit', '{"desc": "The cache", "name": "total", "resource": "*", "threshold": 100}', DEFAULT);
INSERT INTO public.revisions VALUES (4, 47, 1, 2, 'limit', '{"desc": "The cache", "name": "total", "resource": "*", "threshold": 10}', DEFAULT);
INSERT INTO public.revisions VALUES (4, 47, 2, NULL, 'limit', '{"desc": "The cache", "name": "total", "resource": "*", "threshold": 100}', DEFAULT);
INSERT INTO public.revisions VALUES (5, 48, 1, 2, 'limit', '{"desc": "The database", "name": "total", "resource": "*", "threshold": 100}', DEFAULT);
INSERT INTO public.revisions VALUES (5, 48, 2, NULL, 'limit', '{"desc": "The database", "name": "total", "resource": "*", "threshold": 900}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 1, 1, 3, 'route', '{"cors": {"maxAge": "10m", "headers": ["X-Tenant"], "methods": ["GET"], "origins": ["https://*.shop.test"], "credentials": true, "exposeHeaders": ["X-Total"]}, "desc": "订单服务, with a tenth of its traffic on the canary", "name": "orders", "match": {"hosts": ["*.shop.test"], "paths": ["/api/order/{id}/**"], "query": {"lang": {"exact": "zh"}, "view": {"regex": "full|short"}}, "regex": ["/v\\d+/order"], "headers": {"X-Tenant": {"contains": "east"}, "X-Channel": {"prefix": "app"}}, "methods": ["GET", "POST"]}, "rewrite": {"to": "/$1", "regex": "^/order/(.*)"}, "timeout": "5s", "weights": {"lb://order-service": 9}, "upstreams": ["lb://order-service", "http://127.0.0.1:9"], "prefixPath": "/internal", "idleTimeout": "1m", "stripPrefix": 1, "preserveHost": true, "cancelOnHangUp": true, "connectTimeout": "1s", "requestHeaders": {"add": {"Via": "sluice"}, "set": {"X-Edge": "sluice"}, "remove": ["X-Debug"]}, "responseHeaders": {"remove": ["Server"]}}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 5, 1, 3, 'limit', '{"desc": "Three a day", "name": "three", "window": "24h", "resource": "counted", "threshold": 3}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 6, 1, 3, 'limit', '{"desc": "The sale is over", "name": "shut", "refusal": {"body": "Sold out", "status": 410, "headers": {"X-Sale": "over"}, "contentType": "text/plain"}, "resource": "closed", "threshold": 0}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 8, 1, 3, 'limit', '{"desc": "The bank allows 50 a second", "name": "pay", "warmUp": "10s", "maxWait": "200ms", "resource": "orders", "algorithm": "leaky-bucket", "threshold": 50}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 9, 1, 3, 'limit', '{"key": ["header:User-Agent"], "desc": "Crawlers get little", "mode": "shadow", "name": "bots", "regex": true, "refusal": {"redirect": "/busy"}, "resource": "order.*", "algorithm": "fixed-window", "keyFilter": {"contains": "bot"}, "threshold": 0.5}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 10, 1, 3, 'limit', '{"desc": "Reads give way to writes", "name": "reports", "origin": "other", "related": "orders", "resource": "report", "threshold": 100}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 11, 1, 3, 'limit', '{"desc": "Only within checkout", "mode": "off", "name": "stock", "chain": "checkout", "resource": "stock", "algorithm": "concurrency", "threshold": 8}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 12, 1, 3, 'limit', '{"desc": "A group that Java defines", "name": "legacy", "apiGroup": true, "resource": "legacy-api", "threshold": 10}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 13, 1, 3, 'limit', '{"desc": "What search can take", "name": "room", "fairBy": ["header:X-User-Id", "ip"], "resource": "search", "algorithm": "adaptive"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 14, 1, 3, 'limit', '{"key": ["query:customer"], "desc": "What each plan includes in 24 hours", "name": "included", "scope": "cluster", "tiers": {"pro": 1000}, "banFor": "720h", "window": "24h", "resource": "metered", "threshold": 2}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 15, 1, 3, 'limit', '{"key": ["jwt:sub"], "desc": "The model''s tokens in each plan", "name": "monthly", "scope": "cluster", "tiers": {"pro": 1000000}, "tierBy": "jwt:plan", "window": "month", "costFrom": "header:X-Tokens-Used", "resource": "assistant", "timeZone": "Asia/Shanghai", "algorithm": "fixed-window", "threshold": 10000}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 16, 1, 3, 'limit', '{"key": ["body:username"], "desc": "Credential stuffing", "name": "logins", "banFor": "15m", "window": "10m", "resource": "login", "countWhen": {"status": [401]}, "threshold": 5}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 17, 1, 3, 'limit', '{"key": ["descriptor:plan"], "desc": "Any plan", "name": "edge", "resource": "edge", "threshold": 5, "descriptor": ["plan"]}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 18, 1, 3, 'limit', '{"desc": "Lifts the plan''s limit", "name": "edge-vip", "replaces": ["edge"], "resource": "edge", "threshold": 50, "descriptor": ["vip=yes"]}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 19, 1, 3, 'breaker', '{"desc": "Gives a slow order service room", "mode": "shadow", "name": "slow-orders", "regex": true, "window": "5s", "openFor": "15s", "fallback": {"body": "{\"orders\":[]}", "status": 200}, "resource": "order.*", "strategy": "slow-ratio", "threshold": 0.5, "slowerThan": "300ms", "minRequests": 20, "probeTimeout": "2s"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 20, 1, 3, 'access', '{"key": ["ip"], "desc": "Partner networks only", "name": "partners", "allow": ["192.0.2.0/24", "2001:db8::/32"], "resource": "orders"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 21, 1, 3, 'access', '{"key": ["cookie:session"], "deny": ["sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"], "desc": "Known scripts", "mode": "shadow", "name": "banned", "regex": true, "resource": "order.*"}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 22, 1, 3, 'system', '{"desc": "Sheds load before the host falls over", "mode": "shadow", "name": "last-line", "fairBy": ["ip"], "maxCpu": 0.8, "maxQps": 9000, "maxLoad": 64, "maxLatency": "2s", "maxConcurrency": 500}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 7, 2, 3, 'limit', '{"key": ["header:X-User-Id", "param:id"], "cost": 2, "desc": "Stops one account from scripting the sale", "name": "per-user", "burst": 100, "scope": "cluster", "flowId": 1001, "outage": "share", "missing": "skip", "resource": "orders", "algorithm": "token-bucket", "threshold": 50, "exceptions": {"vip-1,7": 500}, "outageThreshold": 20}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 1, 4, NULL, 'route', '{"cors": {"maxAge": "10m", "headers": ["X-Tenant"], "methods": ["GET"], "origins": ["https://*.shop.test"], "credentials": true, "exposeHeaders": ["X-Total"]}, "desc": "订单服务, with a tenth of its traffic on the canary", "name": "orders", "match": {"hosts": ["*.shop.test"], "paths": ["/api/order/{id}/**"], "query": {"lang": {"exact": "zh"}, "view": {"regex": "full|short"}}, "regex": ["/v\\d+/order"], "headers": {"X-Tenant": {"contains": "east"}, "X-Channel": {"prefix": "app"}}, "methods": ["GET", "POST"]}, "rewrite": {"to": "/$1", "regex": "^/order/(.*)"}, "timeout": "5s", "weights": {"lb://order-service": 9}, "upstreams": ["lb://order-service", "http://127.0.0.1:9"], "prefixPath": "/internal", "idleTimeout": "1m", "stripPrefix": 1, "preserveHost": true, "cancelOnHangUp": true, "connectTimeout": "1s", "requestHeaders": {"add": {"Via": "sluice"}, "set": {"X-Edge": "sluice"}, "remove": ["X-Debug"]}, "responseHeaders": {"remove": ["Server"]}}', DEFAULT);
INSERT INTO public.revisions VALUES (1, 2, 4, NULL, 'group', '{"desc": "Lets three requests by", "name": "counted", "match": {"paths": ["/counted"]}, "priority": "low"}', DEFAULT);
INSERT INTO public.served_apps VALUES (3);
INSERT INTO public.served_apps VALUES (1);
INSERT INTO public.signing_key VALUES (true, '\x07fa6bced500915fe68562b8337986e3312ba97f68316d89c1d55f2500421459', '[{"to": "oyGNwmWnFyTl1gV5OtG29riiT1C+S9o8vg70TxC0IDw=", "from": "0oGlx81Jrn4YaMVgwA1klvY5qnILWFuWIwxliIu6wgk=", "signature": "WdWGkER1qdAhnzDx12mgnoaxYEIlUR5OpzIpMCvzrrfxE47YSJsskaiDSM7HWcny56h65fMxi1BsoO1bF/4EDQ=="}]');
INSERT INTO public.tier_entries VALUES (1, 1799043209682, 0, '\x49915e0d7d4b402e3017d010bc1c0e83cac6c797d6c16e66340fe3268693a6a1', 'ann', 'pro');
INSERT INTO public.tier_tables VALUES (1, 1799043209682, true, '{"pro": 1}', 0, 0, 0);
INSERT INTO public.tier_versions VALUES (1, 1799043209682, true);
INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES (1, '\xc7de3fafbcedaa1e8990ef7ab6acff13628d3ec2a9d81543886dac9bf649a528', 'pipeline', 2, NULL, '2027-01-04 06:13:29.820631+00', '', false, 'bootstrap', NULL, '2027-04-04 06:13:29.820631+00', NULL);
INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES (2, '\xc2dc4a3ebba5b269fe07d39d4b16f530c8621241b112e5cf526d903f73128868', 'gateways', NULL, 1, '2027-01-04 06:13:30.22696+00', '', false, 'bootstrap', NULL, NULL, '2027-01-04 06:14:30.851672+00');
INSERT INTO public.top_keys VALUES (1, 'last-line', 1799043210, 1, '\x00123132372e302e302e3104140000046970');
INSERT INTO public.top_keys VALUES (1, 'included', 1799043210, 1, '\x0006616e6e000a000006626f6200040600');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'resource:counted', 1799020800, 0, 10, '\xc0d1023a00140000000000040a74687265650e14286e6f20726f75746529060014');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'resource:metered', 1799020800, 0, 10, '\xc0d10240001400000000000414286e6f20726f757465290e10696e636c75646564060014');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'rule:three', 1799020800, 3, 7, '\xc0d10214060e000000000000060e');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'rule:last-line', 1799020800, 10, 0, '\xc0d1021414000000000000001400');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'rule:included', 1799020800, 7, 3, '\xc0d102140e060000000000000e06');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'degraded:', 1799020800, 32, 0, '\xc0d1021440000000000000000400');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'total:', 1799020800, 0, 20, '\xc0d1024e00280000000000060a74687265650e14286e6f20726f757465291410696e636c75646564060028');
INSERT INTO public.traffic_hours_1798848000 VALUES (1, 'instance:vm-7oeg2jqc', 1799020800, 0, 20, '\xc0d1024e002800000000000614286e6f20726f757465291410696e636c75646564060a74687265650e0028');
INSERT INTO public.traffic_inbox VALUES (1, 1799043259, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043260, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043261, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043262, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043263, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043264, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043265, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043266, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043267, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043268, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043269, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043270, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043271, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043272, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043273, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043274, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043275, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043276, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043277, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043278, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043279, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043280, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043281, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043282, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043283, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043284, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043285, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043286, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043287, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043288, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043289, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043290, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043240, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043241, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043242, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043243, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043244, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043245, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043246, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043247, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043248, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043249, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043250, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043251, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043252, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043253, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043254, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043255, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043256, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043257, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043258, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043291, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043292, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043293, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043294, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043295, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043296, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043297, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043298, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043299, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043300, '\x1264656772616465643a14020000000000000000000c746f74616c3a22000a0000000000020a74687265650a000028696e7374616e63653a766d2d376f6567326a716322000a0000000000020a74687265650a0000207265736f757263653a636f756e74656422000a0000000000020a74687265650a00001472756c653a746872656514000a0000000000000000', '\x1472756c653a746872656514000a00000000000000000c746f74616c3a14000a0000000000000000');
INSERT INTO public.traffic_inbox VALUES (1, 1799043301, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_inbox VALUES (1, 1799043302, '\x1264656772616465643a1402000000000000000000', NULL);
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'total:', 1799042400, 0, 20, '\x980c4e00280000000000060a74687265650e14286e6f20726f757465291410696e636c75646564060028');
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'instance:vm-7oeg2jqc', 1799042400, 0, 20, '\x980c4e002800000000000614286e6f20726f757465291410696e636c75646564060a74687265650e0028');
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'resource:counted', 1799042400, 0, 10, '\x980c3a001400000000000414286e6f20726f75746529060a74687265650e0014');
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'resource:metered', 1799042400, 0, 10, '\x980c40001400000000000410696e636c756465640614286e6f20726f757465290e0014');
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'rule:three', 1799042400, 3, 7, '\x980c14060e000000000000060e');
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'rule:last-line', 1799042400, 10, 0, '\x980c1414000000000000001400');
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'rule:included', 1799042400, 7, 3, '\x980c140e060000000000000e06');
INSERT INTO public.traffic_minutes_1798848000 VALUES (1, 'degraded:', 1799042400, 32, 0, '\x980c1440000000000000000400');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'rule:three', 1799043180, 3, 7, '\x3c14060e0000000000000000');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'rule:last-line', 1799043180, 10, 0, '\x3c1414000000000000000000');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'rule:included', 1799043180, 7, 3, '\x3c140e060000000000000000');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'degraded:', 1799043180, 32, 0, '\x3a14040000000000000000003c14020000000000000000003e14020000000000000000004014020000000000000000004214020000000000000000004414020000000000000000004614020000000000000000004814020000000000000000004a14020000000000000000004c14020000000000000000004e14020000000000000000005014020000000000000000005214020000000000000000005414020000000000000000005614020000000000000000005814020000000000000000005a14020000000000000000005c14020000000000000000005e14020000000000000000006014020000000000000000006214020000000000000000006414020000000000000000006614020000000000000000006814020000000000000000006a14020000000000000000006c14020000000000000000006e1402000000000000000000701402000000000000000000721402000000000000000000741402000000000000000000761402000000000000000000');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'total:', 1799043180, 0, 20, '\x3c4e002800000000000614286e6f20726f757465291410696e636c75646564060a74687265650e0000');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'instance:vm-7oeg2jqc', 1799043180, 0, 20, '\x3c4e00280000000000060a74687265650e14286e6f20726f757465291410696e636c75646564060000');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'resource:counted', 1799043180, 0, 10, '\x3c3a00140000000000040a74687265650e14286e6f20726f75746529060000');
INSERT INTO public.traffic_seconds_1799042400 VALUES (1, 'resource:metered', 1799043180, 0, 10, '\x3c40001400000000000410696e636c756465640614286e6f20726f757465290e0000');
INSERT INTO public.usage_heads VALUES (1, 1799043211298384, 1799043211298384, 1799043211298384);
INSERT INTO public.usage_senders VALUES (1, 'M5NLPPMATFPTYH6UV7KVBM63VA', 65536, '2027-01-04 06:13:31.298383+00');
INSERT INTO public.usage_totals VALUES (1, 'included', '\x006fe7f8cf81d3c72e4e5ac85ca508f700', 1799042400000, 1799043210354, 5, 1799129610354, 'ann', '');
INSERT INTO public.usage_totals VALUES (1, 'included', '\x00b791d06e08158583cdfd1ad5617a4d00', 1799042400000, 1799043210354, 2, 1799129610354, 'bob', '');
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (1, 'lin', '$2a$10$wdqgkCQKobvFNyDw3mSTIOAJ7BZyw096WhMoFVcUzbHEhI8pO7oIe', 'viewer', '{"shop": "admin"}', false, '2027-01-04 06:13:29.375497+00', NULL, NULL, false, '');
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (2, 'ci', '', 'editor', '{}', false, '2027-01-04 06:13:29.756965+00', NULL, NULL, true, 'bootstrap');
SELECT pg_catalog.setval('public.alert_channels_id_seq', 1, true);
SELECT pg_catalog.setval('public.alert_messages_id_seq', 1, false);
SELECT pg_catalog.setval('public.alerts_id_seq', 1, true);
SELECT pg_catalog.setval('public.apps_id_seq', 5, true);
SELECT pg_catalog.setval('public.audit_id_seq', 21, true);
SELECT pg_catalog.setval('public.goose_db_version_id_seq', 21, true);
SELECT pg_catalog.setval('public.lineages', 48, true);
SELECT pg_catalog.setval('public.plan_ids', 3, true);
SELECT pg_catalog.setval('public.tier_parts_part_seq', 1, false);
SELECT pg_catalog.setval('public.tokens_id_seq', 2, true);
SELECT pg_catalog.setval('public.users_id_seq', 2, true);
ALTER TABLE ONLY public.alert_channels
    ADD CONSTRAINT alert_channels_name_key UNIQUE (name);
ALTER TABLE ONLY public.alert_channels
    ADD CONSTRAINT alert_channels_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alert_messages
    ADD CONSTRAINT alert_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alert_routes
    ADD CONSTRAINT alert_routes_pkey PRIMARY KEY (alert_id, channel_id);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.applied_files
    ADD CONSTRAINT applied_files_pkey PRIMARY KEY (app_id);
ALTER TABLE ONLY public.apps
    ADD CONSTRAINT apps_name_key UNIQUE (name);
ALTER TABLE ONLY public.apps
    ADD CONSTRAINT apps_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_changes
    ADD CONSTRAINT audit_changes_pkey PRIMARY KEY (audit_id, "position");
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bans
    ADD CONSTRAINT bans_pkey PRIMARY KEY (app_id, rule, name);
ALTER TABLE ONLY public.boots
    ADD CONSTRAINT boots_pkey PRIMARY KEY (app_id, boot);
ALTER TABLE ONLY public.goose_db_version
    ADD CONSTRAINT goose_db_version_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.login_attempts
    ADD CONSTRAINT login_attempts_pkey PRIMARY KEY (source);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (app_id, version);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.releases
    ADD CONSTRAINT releases_audit_id_key UNIQUE (audit_id);
ALTER TABLE ONLY public.releases
    ADD CONSTRAINT releases_pkey PRIMARY KEY (app_id, version);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (lineage, first_version);
ALTER TABLE ONLY public.sentinel_bindings
    ADD CONSTRAINT sentinel_bindings_pkey PRIMARY KEY (app_id);
ALTER TABLE ONLY public.sentinel_lists
    ADD CONSTRAINT sentinel_lists_nacos_group_data_id_key UNIQUE (nacos_group, data_id);
ALTER TABLE ONLY public.sentinel_lists
    ADD CONSTRAINT sentinel_lists_pkey PRIMARY KEY (app_id, type);
ALTER TABLE ONLY public.sentinel_machines
    ADD CONSTRAINT sentinel_machines_pkey PRIMARY KEY (address);
ALTER TABLE ONLY public.sentinel_resources
    ADD CONSTRAINT sentinel_resources_pkey PRIMARY KEY (app_id, name);
ALTER TABLE ONLY public.served_apps
    ADD CONSTRAINT served_apps_pkey PRIMARY KEY (app_id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.signing_key
    ADD CONSTRAINT signing_key_pkey PRIMARY KEY (single);
ALTER TABLE ONLY public.tier_entries
    ADD CONSTRAINT tier_entries_pkey PRIMARY KEY (app_id, id);
ALTER TABLE ONLY public.tier_parts
    ADD CONSTRAINT tier_parts_pkey PRIMARY KEY (app_id, part);
ALTER TABLE ONLY public.tier_requests
    ADD CONSTRAINT tier_requests_pkey PRIMARY KEY (plan_id);
ALTER TABLE ONLY public.tier_tables
    ADD CONSTRAINT tier_tables_pkey PRIMARY KEY (app_id);
ALTER TABLE ONLY public.tier_versions
    ADD CONSTRAINT tier_versions_pkey PRIMARY KEY (app_id, seq);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.traffic_hours
    ADD CONSTRAINT traffic_hours_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1762560000
    ADD CONSTRAINT traffic_hours_1762560000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1765152000
    ADD CONSTRAINT traffic_hours_1765152000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1767744000
    ADD CONSTRAINT traffic_hours_1767744000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1770336000
    ADD CONSTRAINT traffic_hours_1770336000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1772928000
    ADD CONSTRAINT traffic_hours_1772928000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1775520000
    ADD CONSTRAINT traffic_hours_1775520000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1778112000
    ADD CONSTRAINT traffic_hours_1778112000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1780704000
    ADD CONSTRAINT traffic_hours_1780704000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1783296000
    ADD CONSTRAINT traffic_hours_1783296000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1785888000
    ADD CONSTRAINT traffic_hours_1785888000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1788480000
    ADD CONSTRAINT traffic_hours_1788480000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1791072000
    ADD CONSTRAINT traffic_hours_1791072000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1793664000
    ADD CONSTRAINT traffic_hours_1793664000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1796256000
    ADD CONSTRAINT traffic_hours_1796256000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1798848000
    ADD CONSTRAINT traffic_hours_1798848000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_hours_1801440000
    ADD CONSTRAINT traffic_hours_1801440000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes
    ADD CONSTRAINT traffic_minutes_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1796256000
    ADD CONSTRAINT traffic_minutes_1796256000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1796515200
    ADD CONSTRAINT traffic_minutes_1796515200_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1796774400
    ADD CONSTRAINT traffic_minutes_1796774400_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1797033600
    ADD CONSTRAINT traffic_minutes_1797033600_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1797292800
    ADD CONSTRAINT traffic_minutes_1797292800_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1797552000
    ADD CONSTRAINT traffic_minutes_1797552000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1797811200
    ADD CONSTRAINT traffic_minutes_1797811200_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1798070400
    ADD CONSTRAINT traffic_minutes_1798070400_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1798329600
    ADD CONSTRAINT traffic_minutes_1798329600_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1798588800
    ADD CONSTRAINT traffic_minutes_1798588800_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1798848000
    ADD CONSTRAINT traffic_minutes_1798848000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_minutes_1799107200
    ADD CONSTRAINT traffic_minutes_1799107200_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_seconds
    ADD CONSTRAINT traffic_seconds_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_seconds_1798956000
    ADD CONSTRAINT traffic_seconds_1798956000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_seconds_1798977600
    ADD CONSTRAINT traffic_seconds_1798977600_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_seconds_1798999200
    ADD CONSTRAINT traffic_seconds_1798999200_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_seconds_1799020800
    ADD CONSTRAINT traffic_seconds_1799020800_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_seconds_1799042400
    ADD CONSTRAINT traffic_seconds_1799042400_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.traffic_seconds_1799064000
    ADD CONSTRAINT traffic_seconds_1799064000_pkey PRIMARY KEY (app_id, start, series);
ALTER TABLE ONLY public.usage_heads
    ADD CONSTRAINT usage_heads_pkey PRIMARY KEY (app_id);
ALTER TABLE ONLY public.usage_log
    ADD CONSTRAINT usage_log_pkey PRIMARY KEY (app_id, seq);
ALTER TABLE ONLY public.usage_resets
    ADD CONSTRAINT usage_resets_pkey PRIMARY KEY (app_id, rule, count);
ALTER TABLE ONLY public.usage_senders
    ADD CONSTRAINT usage_senders_pkey PRIMARY KEY (app_id, sender);
ALTER TABLE ONLY public.usage_totals
    ADD CONSTRAINT usage_totals_pkey PRIMARY KEY (app_id, rule, count, slot);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_issuer_subject_key UNIQUE (issuer, subject);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
CREATE INDEX alert_messages_channel_id_id_idx ON public.alert_messages USING btree (channel_id, id);
CREATE UNIQUE INDEX alerts_coalesce_expr_idx ON public.alerts USING btree (COALESCE(app_id, (0)::bigint), ((spec ->> 'name'::text)));
CREATE INDEX audit_app_id_id_idx ON public.audit USING btree (app_id, id);
CREATE INDEX audit_app_id_time_idx ON public.audit USING btree (app_id, "time") WHERE (version IS NOT NULL);
CREATE INDEX audit_changes_lineage_audit_id_idx ON public.audit_changes USING btree (lineage, audit_id);
CREATE INDEX audit_lower_id_idx ON public.audit USING btree (lower(actor), id);
CREATE INDEX audit_time_idx ON public.audit USING btree ("time");
CREATE INDEX bans_by_end ON public.bans USING btree (app_id, until);
CREATE INDEX bans_by_key ON public.bans USING btree (app_id, key);
CREATE INDEX bans_by_seq ON public.bans USING btree (app_id, seq);
CREATE INDEX crashed_runs_app_id_boot_idx ON public.crashed_runs USING btree (app_id, boot);
CREATE UNIQUE INDEX links_user_id_idx ON public.links USING btree (user_id);
CREATE UNIQUE INDEX one_open_plan_of_a_name ON public.plans USING btree (name) WHERE (open AND (name <> ''::text));
CREATE UNIQUE INDEX one_request_for_a_change ON public.plans USING btree (fingerprint) WHERE (state = 'waiting'::text);
CREATE INDEX plans_due_at_idx ON public.plans USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX plans_name_id_idx ON public.plans USING btree (name, id) WHERE (name <> ''::text);
CREATE INDEX plans_state_idx ON public.plans USING btree (state) WHERE open;
CREATE INDEX refusals_app_id_client_time_idx ON public.refusals USING btree (app_id, client, "time");
CREATE INDEX refusals_app_id_key_time_idx ON public.refusals USING btree (app_id, key, "time");
CREATE INDEX refusals_app_id_request_id_time_idx ON public.refusals USING btree (app_id, request_id, "time");
CREATE INDEX refusals_app_id_rule_time_idx ON public.refusals USING btree (app_id, rule, "time");
CREATE INDEX refusals_app_id_time_idx ON public.refusals USING btree (app_id, "time");
CREATE INDEX releases_app_id_seq_idx ON public.releases USING btree (app_id, seq);
CREATE INDEX releases_app_id_version_idx ON public.releases USING btree (app_id, version) WHERE (layout IS NOT NULL);
CREATE INDEX revisions_app_id_first_version_idx ON public.revisions USING btree (app_id, first_version);
CREATE INDEX revisions_int8_idx ON public.revisions USING btree ((((spec ->> 'flowId'::text))::bigint)) WHERE ((end_version IS NULL) AND (spec ? 'flowId'::text));
CREATE INDEX revisions_name_app_id_idx ON public.revisions USING btree (name, app_id);
CREATE INDEX sentinel_machines_app_id_idx ON public.sentinel_machines USING btree (app_id);
CREATE INDEX tier_entries_app_id_seq_id_idx ON public.tier_entries USING btree (app_id, seq, id);
CREATE INDEX tier_requests_app_id_idx ON public.tier_requests USING btree (app_id) WHERE (entries IS NOT NULL);
CREATE INDEX tier_requests_app_id_idx1 ON public.tier_requests USING btree (app_id) WHERE plain;
CREATE INDEX top_keys_app_id_rule_start_idx ON public.top_keys USING btree (app_id, rule, start);
CREATE INDEX top_keys_step_start_idx ON public.top_keys USING btree (step, start);
CREATE INDEX traffic_inbox_app_id_second_idx ON public.traffic_inbox USING btree (app_id, second);
CREATE INDEX usage_totals_app_id_key_idx ON public.usage_totals USING btree (app_id, key) WHERE (key <> ''::text);
CREATE UNIQUE INDEX users_lower_idx ON public.users USING btree (lower(name));
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1762560000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1765152000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1767744000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1770336000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1772928000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1775520000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1778112000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1780704000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1783296000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1785888000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1788480000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1791072000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1793664000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1796256000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1798848000_pkey;
ALTER INDEX public.traffic_hours_pkey ATTACH PARTITION public.traffic_hours_1801440000_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1796256000_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1796515200_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1796774400_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1797033600_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1797292800_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1797552000_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1797811200_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1798070400_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1798329600_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1798588800_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1798848000_pkey;
ALTER INDEX public.traffic_minutes_pkey ATTACH PARTITION public.traffic_minutes_1799107200_pkey;
ALTER INDEX public.traffic_seconds_pkey ATTACH PARTITION public.traffic_seconds_1798956000_pkey;
ALTER INDEX public.traffic_seconds_pkey ATTACH PARTITION public.traffic_seconds_1798977600_pkey;
ALTER INDEX public.traffic_seconds_pkey ATTACH PARTITION public.traffic_seconds_1798999200_pkey;
ALTER INDEX public.traffic_seconds_pkey ATTACH PARTITION public.traffic_seconds_1799020800_pkey;
ALTER INDEX public.traffic_seconds_pkey ATTACH PARTITION public.traffic_seconds_1799042400_pkey;
ALTER INDEX public.traffic_seconds_pkey ATTACH PARTITION public.traffic_seconds_1799064000_pkey;
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_rewrite();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit_changes FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_rewrite();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.releases FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_rewrite();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OF app_id, lineage, first_version, kind, spec OR TRUNCATE ON public.revisions FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_rewrite();
CREATE TRIGGER signed_by_current_key BEFORE UPDATE OF envelope ON public.apps FOR EACH ROW WHEN ((current_setting('sluice.takes_handovers'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.refuse_replaced_key();
ALTER TABLE ONLY public.alert_messages
    ADD CONSTRAINT alert_messages_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.alert_channels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.alert_routes
    ADD CONSTRAINT alert_routes_alert_id_fkey FOREIGN KEY (alert_id) REFERENCES public.alerts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.alert_routes
    ADD CONSTRAINT alert_routes_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.alert_channels(id);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.applied_files
    ADD CONSTRAINT applied_files_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.audit_changes
    ADD CONSTRAINT audit_changes_audit_id_fkey FOREIGN KEY (audit_id) REFERENCES public.audit(id);
ALTER TABLE ONLY public.bans
    ADD CONSTRAINT bans_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.boots
    ADD CONSTRAINT boots_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.crashed_runs
    ADD CONSTRAINT crashed_runs_app_id_boot_fkey FOREIGN KEY (app_id, boot) REFERENCES public.boots(app_id, boot) ON DELETE CASCADE;
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_app_id_version_fkey FOREIGN KEY (app_id, version) REFERENCES public.releases(app_id, version);
ALTER TABLE ONLY public.releases
    ADD CONSTRAINT releases_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.releases
    ADD CONSTRAINT releases_audit_id_fkey FOREIGN KEY (audit_id) REFERENCES public.audit(id);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_app_id_first_version_fkey FOREIGN KEY (app_id, first_version) REFERENCES public.releases(app_id, version);
ALTER TABLE ONLY public.sentinel_bindings
    ADD CONSTRAINT sentinel_bindings_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.sentinel_lists
    ADD CONSTRAINT sentinel_lists_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.sentinel_bindings(app_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sentinel_machines
    ADD CONSTRAINT sentinel_machines_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.sentinel_bindings(app_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sentinel_resources
    ADD CONSTRAINT sentinel_resources_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.served_apps
    ADD CONSTRAINT served_apps_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.tier_requests
    ADD CONSTRAINT tier_requests_plan_id_fkey FOREIGN KEY (plan_id) REFERENCES public.plans(id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.usage_heads
    ADD CONSTRAINT usage_heads_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.usage_resets
    ADD CONSTRAINT usage_resets_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);
ALTER TABLE ONLY public.usage_senders
    ADD CONSTRAINT usage_senders_app_id_fkey FOREIGN KEY (app_id) REFERENCES public.apps(id);

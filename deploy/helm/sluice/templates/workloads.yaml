{{- if not (and .Values.image.repository .Values.image.tag) }}
{{- fail "give image.repository and image.tag: build the image from Sluice's Dockerfile, and push it to your registry" }}
{{- end }}
{{- $consoleURL := .Values.consoleURL }}

{{- if .Values.console.enabled }}
{{- $shared := omit (deepCopy .Values.defaults) "flags" "secrets" "service" "replicas" "autoscaled" }}
{{- $w := mergeOverwrite $shared (deepCopy .Values.console) (dict "command" "console" "port" 7070) }}
{{- $_ := set $w "root" $ }}
{{- if not $w.secrets.database }}
{{- fail "give console.secrets.database: the name and key of a Secret that holds PostgreSQL's URL" }}
{{- end }}
{{- $scheme := ternary "https" "http" (hasKey $w.flags "tls-cert") }}
{{- $own := printf "%s://%s.%s.svc:%d" $scheme (include "sluice.name" $w) .Release.Namespace (int ($w.service.port | default $w.port)) }}
{{- $consoleURL = $consoleURL | default $own }}
{{- include "sluice.workload" $w }}
{{- end }}

{{- range $command, $pools := dict "gateway" .Values.gateways "decide" .Values.deciders }}
{{- range $pool, $values := $pools }}
{{- $fixed := dict "command" $command "pool" $pool "port" 8080 "consoleURL" $consoleURL }}
{{- $w := mergeOverwrite (deepCopy $.Values.defaults) (dict "app" $pool) (deepCopy $values) $fixed }}
{{- $_ := set $w "root" $ }}
{{- if not $consoleURL }}
{{- fail "give consoleURL, as this release has no console" }}
{{- end }}
{{- if not $w.secrets.token }}
{{- fail (printf "give the pool %s secrets.token: the name and key of a Secret that holds its app's instance token" $pool) }}
{{- end }}
{{- include "sluice.workload" $w }}
{{- end }}
{{- end }}

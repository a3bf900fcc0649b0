{{/* A workload is `defaults` overlaid with its own values, and with root, command, pool and port. */}}

{{- define "sluice.name" -}}
{{- $name := list .root.Release.Name .command .pool | compact | join "-" -}}
{{- if gt (len $name) 63 }}{{ fail (printf "the name %s is over 63 characters: shorten the release's or the pool's" $name) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .command }}
{{- with .pool }}
sluice/pool: {{ quote . }}
{{- end }}
{{- end }}

{{- define "sluice.metadata" -}}
name: {{ include "sluice.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "sluice.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* Each flag as an argument, so that a misspelt one is refused. Kubernetes would expand a $( in it. */}}
{{- define "sluice.argument" -}}
{{- $value := index . 1 -}}
{{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ else if not (kindIs "string" $value) }}{{ $value = toJson $value }}{{ end -}}
- {{ printf "--%s=%s" (first .) $value | replace "$" "$$" | quote }}
{{- end }}

{{- define "sluice.probe" -}}
httpGet:
  path: {{ .path }}
  {{- if .w.pool }}
  port: admin
  {{- else }}
  port: http
  scheme: {{ ternary "HTTPS" "HTTP" (hasKey .w.flags "tls-cert") }}
  {{- end }}
timeoutSeconds: 3
{{- end }}

{{- define "sluice.container" -}}
name: sluice
image: {{ printf "%s:%s" .root.Values.image.repository .root.Values.image.tag | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
args:
  - {{ .command }}
  - --listen=:{{ .port }}
  - --shutdown-delay={{ .shutdownDelaySeconds }}s
  {{- if .pool }}
  - --admin-listen=:9090
  - --data=/data
  {{- include "sluice.argument" (list "app" .app) | nindent 2 }}
  {{- include "sluice.argument" (list "console" .consoleURL) | nindent 2 }}
  - --label=node=$(NODE_NAME)
  {{- range $name, $value := merge (dict "pool" .pool) (.labels | default dict) }}
  {{- include "sluice.argument" (list "label" (printf "%s=%s" $name $value)) | nindent 2 }}
  {{- end }}
  {{- if .fallbackRules }}
  - --fallback-rules=/fallback/rules.yaml
  {{- end }}
  {{- end }}
  {{- range $flag, $value := .flags }}
  {{- include "sluice.argument" (list $flag $value) | nindent 2 }}
  {{- end }}
env:
  - name: NODE_NAME
    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
  {{- range $flag, $secret := .secrets }}
  - name: SLUICE_{{ $flag | upper | replace "-" "_" }}
    valueFrom: {secretKeyRef: {{ toJson $secret }}}
  {{- end }}
  {{- with .env }}{{ toYaml . | nindent 2 }}{{ end }}
ports:
  - {name: http, containerPort: {{ .port }}}
  {{- if .pool }}
  - {name: admin, containerPort: 9090}
  {{- end }}
{{- /* A console answers only once it has migrated the database. */}}
startupProbe:
  {{- include "sluice.probe" (dict "w" . "path" "/healthz") | nindent 2 }}
  periodSeconds: 2
  failureThreshold: 300
livenessProbe:
  {{- include "sluice.probe" (dict "w" . "path" "/healthz") | nindent 2 }}
  periodSeconds: 10
  failureThreshold: 6
readinessProbe:
  {{- include "sluice.probe" (dict "w" . "path" "/readyz") | nindent 2 }}
  periodSeconds: 2
  failureThreshold: 3
resources: {{ toJson .resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if .pool }}
  - {name: data, mountPath: /data}
  {{- end }}
  {{- if .fallbackRules }}
  - {name: fallback, mountPath: /fallback, readOnly: true}
  {{- end }}
  {{- with .volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "sluice.workload" }}
{{- if le (int .terminationGracePeriodSeconds) (int .shutdownDelaySeconds) }}
{{- fail (printf "%s: terminationGracePeriodSeconds must be more than shutdownDelaySeconds" (include "sluice.name" .)) }}
{{- end }}
{{- if regexMatch "@|password=" (toString .flags.redis) }}
{{- fail (printf "%s: flags.redis has a password, which anyone who can see the pod would read: use secrets.redis" (include "sluice.name" .)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  {{- if not .autoscaled }}
  replicas: {{ .replicas }}
  {{- end }}
  {{- /* A load balancer is as slow to take up a new pod as to drop an old one. */}}
  minReadySeconds: {{ .shutdownDelaySeconds }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sluice.selector" . | fromYaml) .podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $annotations := deepCopy .podAnnotations }}
        {{- with .app }}{{ $_ := set $annotations "sluice/app" . }}{{ end }}
        {{- with .fallbackRules }}{{ $_ := set $annotations "sluice/fallback-rules-sha256" (sha256sum .) }}{{ end }}
        {{- toYaml $annotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- /* They would add variables that begin with SLUICE_, as flags' do. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .terminationGracePeriodSeconds }}
      securityContext: {{ toJson .podSecurityContext }}
      imagePullSecrets:
        {{- range .root.Values.image.pullSecrets }}
        - name: {{ quote . }}
        {{- end }}
      priorityClassName: {{ quote .priorityClassName }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      affinity: {{ toJson .affinity }}
      topologySpreadConstraints:
        {{- $selector := include "sluice.selector" . }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
        {{- end }}
      containers:
        - {{ include "sluice.container" . | indent 10 | trim }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if .pool }}
        - {name: data, emptyDir: {}}
        {{- end }}
        {{- if .fallbackRules }}
        - {name: fallback, configMap: {name: {{ include "sluice.name" . }}}}
        {{- end }}
        {{- with .volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
  annotations: {{ toJson .service.annotations }}
spec:
  type: {{ .service.type }}
  {{- /* Only the decider that issued a ticket can take it back. */}}
  sessionAffinity: {{ .service.sessionAffinity | default (ternary "ClientIP" "None" (eq .command "decide")) }}
  {{- with .service.externalTrafficPolicy }}
  externalTrafficPolicy: {{ . }}
  {{- end }}
  selector:
    {{- include "sluice.selector" . | nindent 4 }}
  ports:
    {{- /* A mesh takes a port's name for its protocol, and these ports speak more than one. */}}
    - {name: tcp, port: {{ .service.port | default .port }}, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
{{- with .fallbackRules }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sluice.metadata" $ | nindent 2 }}
data:
  rules.yaml: {{ toJson . }}
{{- end }}
{{- end }}

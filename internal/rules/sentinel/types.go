// Package sentinel converts between Alibaba Sentinel's rule JSON and the rule
// model. Import forgives every form that people keep rules in, and says where
// a rule runs otherwise than it reads. Export writes only what every Sentinel
// 1.8 client loads, and says where Sentinel will be coarser.
package sentinel

import (
	"regexp"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

// The importers share these.
type (
	// Options steer an import.
	Options = convert.Options
	// Result is an import's outcome.
	Result = convert.Result
	// Finding is something to read before publishing.
	Finding = convert.Finding
)

// Type is one of Sentinel's rule types, as Spring Cloud Alibaba spells it.
type Type string

// The rule types.
const (
	Flow         Type = "flow"
	Degrade      Type = "degrade"
	System       Type = "system"
	Authority    Type = "authority"
	ParamFlow    Type = "param-flow"
	GatewayGroup Type = "gw-api-group"
	GatewayFlow  Type = "gw-flow"
)

// Types lists every type in the order to publish them: groups before the rules that name them.
var Types = []Type{GatewayGroup, GatewayFlow, Flow, ParamFlow, Degrade, System, Authority}

// dataIDSuffixes are the endings that dashboards give each type's data ID.
var dataIDSuffixes = map[string]Type{
	"flow": Flow, "degrade": Degrade, "system": System, "authority": Authority, "auth": Authority,
	"param": ParamFlow, "param-flow": ParamFlow, "paramflow": ParamFlow,
	"gw": GatewayFlow, "gw-flow": GatewayFlow, "gateway-flow": GatewayFlow,
	"api": GatewayGroup, "gw-api": GatewayGroup, "gateway-api": GatewayGroup, "gw-api-group": GatewayGroup,
}

var dataID = regexp.MustCompile(`(?i)^(?:(.*?)[-_.])??` +
	`(?:(flow|degrade|authority|param-?flow|(?:gw|gateway)-(?:flow|api)|gw-api-group)(?:-rules?)?|(system|auth|param|gw|api)-rules?)(?:\.json)?$`)

// TypeOf tells the type and the app from a data ID such as shop-flow-rules.
// The type is "" if the ID has none of the usual endings.
func TypeOf(id string) (typ Type, app string) {
	parts := dataID.FindStringSubmatch(id)
	if parts == nil {
		return "", ""
	}
	return dataIDSuffixes[strings.ToLower(parts[2]+parts[3])], parts[1]
}

// A dialect is one type's fields as Java or Go clients know them.
type dialect struct {
	// defaults has every field, with the value that Sentinel takes if it is absent.
	defaults map[string]string
	// aliases are names that Sentinel ignores, but whose meaning is plain.
	aliases map[string]string
	convert func(*entry)
}

// withCommon turns "name=default name ..." into a dialect's defaults.
func withCommon(fields string) map[string]string {
	defaults := map[string]string{}
	for field := range strings.FieldsSeq("name desc resource " + fields) {
		name, value, _ := strings.Cut(field, "=")
		defaults[name] = value
	}
	return defaults
}

const clusterFields = ` clusterMode=false clusterConfig.flowId clusterConfig.thresholdType=0 clusterConfig.sharedBy=0
	clusterConfig.limit clusterConfig.sampleCount=10 clusterConfig.windowIntervalMs=1000 `

var javaDialects = map[Type]*dialect{
	Flow: {convert: (*entry).flow, aliases: map[string]string{"maxQueueingTimeoutMs": "maxQueueingTimeMs"}, defaults: withCommon(
		`regex=false limitApp=default grade=1 count=0 strategy=0 refResource controlBehavior=0 warmUpPeriodSec=10 maxQueueingTimeMs=500` +
			clusterFields + `clusterConfig.fallbackToLocalWhenFail=true clusterConfig.strategy=0 clusterConfig.resourceTimeout=2000
			clusterConfig.clientOfflineTime=2000 clusterConfig.resourceTimeoutStrategy=0 clusterConfig.acquireRefuseStrategy=0`)},
	ParamFlow: {convert: (*entry).paramFlow, aliases: map[string]string{"burst": "burstCount", "intervalSec": "durationInSec"}, defaults: withCommon(
		`regex=false limitApp=default paramIdx grade=1 count=0 durationInSec=1 burstCount=0 controlBehavior=0 maxQueueingTimeMs=0 paramFlowItemList` +
			clusterFields + `clusterConfig.fallbackToLocalWhenFail=false`)},
	GatewayFlow: {convert: (*entry).gatewayFlow, aliases: map[string]string{
		"durationInSec": "intervalSec", "maxQueueingTimeMs": "maxQueueingTimeoutMs", "burstCount": "burst",
	}, defaults: withCommon(
		`resourceMode=0 grade=1 count=0 intervalSec=1 burst=0 controlBehavior=0 maxQueueingTimeoutMs=500 interval=1 intervalUnit=0
		paramItem.parseStrategy=0 paramItem.fieldName paramItem.pattern paramItem.matchStrategy=0 paramItem.index
		limitApp=default strategy=0 paramIdx paramFlowItemList` + clusterFields + `clusterConfig.fallbackToLocalWhenFail=true`)},
	GatewayGroup: {convert: (*entry).apiGroup, defaults: withCommon(`apiName predicateItems`)},
	Degrade: {convert: (*entry).degrade, defaults: withCommon(
		`regex=false limitApp=default grade=0 count=0 timeWindow=0 minRequestAmount=5 statIntervalMs=1000 slowRatioThreshold=1 passCount=0`)},
	Authority: {convert: (*entry).authority, defaults: withCommon(`regex=false limitApp strategy=0`)},
	System: {convert: (*entry).system, aliases: map[string]string{"avgLoad": "highestSystemLoad"}, defaults: withCommon(
		`limitApp=default highestSystemLoad=-1 highestCpuUsage=-1 qps=-1 avgRt=-1 maxThread=-1`)},
}

var goDialects = map[Type]*dialect{
	Flow: {convert: (*entry).goFlow, defaults: withCommon(
		`regex=false threshold=0 metricType=1 tokenCalculateStrategy=0 controlBehavior=0 relationStrategy=0 refResource maxQueueingTimeMs=0
		warmUpPeriodSec=0 warmUpColdFactor=0 statIntervalInMs=0 lowMemUsageThreshold=0 highMemUsageThreshold=0
		memLowWaterMarkBytes=0 memHighWaterMarkBytes=0`)},
	ParamFlow: {convert: (*entry).goHotspot, defaults: withCommon(
		`threshold=0 metricType=0 controlBehavior=0 paramIndex=0 paramKey maxQueueingTimeMs=0 burstCount=0 durationInSec=0
		paramsMaxCapacity=0 specificItems`)},
	Degrade: {convert: (*entry).goBreaker, defaults: withCommon(
		`threshold=0 strategy=0 retryTimeoutMs=0 minRequestAmount=0 statIntervalMs=0 statSlidingWindowBucketCount=0 maxAllowedRtMs=0 probeNum=0`)},
	System: {convert: (*entry).goSystem, defaults: withCommon(`metricType=0 triggerCount=0 strategy=-1`)},
}

// telltales are fields that give away a file of another type.
var telltales = map[string]Type{
	"apiname": GatewayGroup, "predicateitems": GatewayGroup, "paramitem": GatewayFlow, "resourcemode": GatewayFlow,
	"timewindow": Degrade, "retrytimeoutms": Degrade, "paramidx": ParamFlow, "paramindex": ParamFlow,
	"highestsystemload": System, "highestcpuusage": System, "triggercount": System,
}

// An enumeration gives the numbers that Sentinel wants for the words that people write.
type enumeration map[string]int

func enumOf(values ...string) enumeration {
	e := enumeration{}
	for number, words := range values {
		for word := range strings.FieldsSeq(words) {
			e[word] = number
		}
	}
	return e
}

// constantPrefix is what Java's constants put before the word, once folded.
var constantPrefix = regexp.MustCompile(
	`^(.*\.)?(flowgrade|degradegrade|controlbehavior|authority|resourcemode|flowthreshold|(paramparse|parammatch|urlmatch)?strategy)?`)

var (
	grades         = enumOf("thread threads concurrency concurrent 线程数 并发线程数", "qps rate")
	flowStrategies = enumOf("direct currentresource 直接", "relate related associatedresource 关联", "chain 链路")
	behaviors      = enumOf("default reject fastfail failfast 快速失败", "warmup 预热",
		"ratelimiter ratelimit throttling pacing queue queueing 排队等待 匀速排队", "warmupratelimiter")
	thresholdTypes  = enumOf("avglocal 单机均摊", "global 总体阈值")
	resourceModes   = enumOf("routeid route", "customapiname api apigroup group")
	parseStrategies = enumOf("clientip ip", "host", "header", "urlparam query param", "cookie")
	valueMatches    = enumOf("exact 精确", "prefix 前缀", "regex 正则", "contains 子串")
	pathMatches     = enumOf("exact 精确", "prefix ant 前缀", "regex 正则")
	intervalUnits   = enumOf("second seconds s 秒", "minute minutes m 分", "hour hours h 时", "day days d 天")
	breakerGrades   = enumOf("rt slow slowratio slowrequestratio 慢调用比例", "exceptionratio errorratio 异常比例", "exceptioncount errorcount 异常数")
	listStrategies  = enumOf("white whitelist allow 白名单", "black blacklist deny 黑名单")
	goBehaviors     = enumOf("reject", "throttling")
	goCalculations  = enumOf("direct", "warmup", "memoryadaptive")
	goSystemMetrics = enumOf("load", "avgrt", "concurrency", "inboundqps", "cpuusage")
)

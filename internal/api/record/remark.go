package record

import (
	"fmt"
	"strings"
)

// A Remark is a reason that Sluice itself gave. It is stored as codes and arguments, so
// that each reader gets it in their own language.
type Remark []Sentence

// Sentence is one part of a Remark.
type Sentence struct {
	Code Code     `json:"code"`
	Args []string `json:"args,omitempty"`
}

// Code names a sentence. Stored records have these, so a code never changes its arguments.
type Code string

// The codes.
const (
	TimeIsUp         Code = "time-is-up"
	EndCameFirst     Code = "end-came-first"
	TargetIsOver     Code = "target-is-over"
	CouldNotStart    Code = "could-not-start"
	CouldNotEnd      Code = "could-not-end"
	SubmitterIsGone  Code = "submitter-is-gone"
	TooManyRefused   Code = "too-many-refused"
	TooManyFailed    Code = "too-many-failed"
	SomeHadNoRoute   Code = "some-had-no-route"
	NothingTakenBack Code = "nothing-taken-back"
	PartTakenBack    Code = "part-taken-back"
	WithinBounds     Code = "within-bounds"
	OthersInBounds   Code = "others-within-bounds"
	TooFewRequests   Code = "too-few-requests"
	SawNoRequests    Code = "saw-no-requests"
	SawFewRequests   Code = "saw-few-requests"
	SawFewOutcomes   Code = "saw-few-outcomes"
	CountsNeverCame  Code = "counts-never-came"
	NeverApplied     Code = "never-applied"
	HeldByNacos      Code = "held-by-nacos"
	HeldByConsole    Code = "held-by-console"
	HeldByInstance   Code = "held-by-instance"
	NewerThanStored  Code = "newer-than-stored"
	NewerEditsKept   Code = "newer-edits-kept"
	NewerEditsUndone Code = "newer-edits-undone"
	CanaryDeserted   Code = "canary-deserted"
	CanaryStays      Code = "canary-stays"
	CanaryMoved      Code = "canary-moved"
	CanaryOvertaken  Code = "canary-overtaken"
	CanaryWasOver    Code = "canary-was-over"
	CouldNotGoToAll  Code = "could-not-go-to-all"
)

type wording struct{ english, chinese string }

var wordings = map[Code]wording{
	TimeIsUp:      {"Its time is up: %s", "时间已到：%s"},
	EndCameFirst:  {"Its end came before it could start.", "计划还未能开始就已到结束时间。"},
	TargetIsOver:  {"Plan %s is over, so there is nothing left to decide.", "计划 %s 已结束，无需再做决定。"},
	CouldNotStart: {"It could not start, and changed nothing: %s", "计划未能开始，没有做任何变更：%s"},
	CouldNotEnd:   {"Its changes to %s could not be taken back, and stay: %s", "它对 %s 的变更无法撤回，仍然保留：%s"},
	SubmitterIsGone: {
		"%s submitted it, and is now disabled or has lost a right that it needs. It will not start until another editor approves it.",
		"提交人 %s 已被停用，或已失去该计划所需的权限。需另一位编辑者批准后才会开始。",
	},
	TooManyRefused: {
		"%s of %s requests to %s were refused, which is over the guard's %s.",
		"%[3]s 的 %[2]s 个请求中有 %[1]s 个被拒绝，超过了发布保护的上限 %[4]s。",
	},
	TooManyFailed: {
		"%s of %s requests to %s failed, which is over the guard's %s.",
		"%[3]s 的 %[2]s 个请求中有 %[1]s 个失败，超过了发布保护的上限 %[4]s。",
	},
	SomeHadNoRoute: {"%s of them matched no route, and got 404.", "其中 %s 个没有匹配任何路由，得到 404。"},
	NothingTakenBack: {
		"Nothing was rolled back: the rules no longer have anything of this change. The trouble may go on.",
		"没有回滚任何内容：规则中已没有这次变更的内容。问题可能仍在持续。",
	},
	PartTakenBack:    {"It was rolled back in part: what others have edited since stays.", "只回滚了一部分：他人此后的修改仍然保留。"},
	WithinBounds:     {"Traffic stayed within the guard's bounds.", "流量未超过发布保护的上限。"},
	OthersInBounds:   {"What it did see passed no bound.", "已看到的流量未超过上限。"},
	TooFewRequests:   {"The guard saw too few requests to judge.", "请求太少，发布保护无法判断。"},
	SawNoRequests:    {"The guard saw no request to %s, so it cannot judge that.", "发布保护没有看到 %s 的任何请求，无法对其判断。"},
	SawFewRequests:   {"The guard saw too few requests to %s to judge that.", "%s 的请求太少，发布保护无法对其判断。"},
	CountsNeverCame:  {"The guard never got all the counts of %s.", "发布保护始终没有收到 %s 的全部计数。"},
	NeverApplied:     {"The change was not seen in force on %s while the guard watched.", "发布保护期间，未见变更在 %s 上生效。"},
	HeldByNacos:      {"Nacos held release %s.", "Nacos 持有版本 %s。"},
	HeldByConsole:    {"A console held release %s.", "一个控制台持有版本 %s。"},
	HeldByInstance:   {"Instance %s held release %s.", "实例 %s 持有版本 %s。"},
	NewerEditsKept:   {"What was published since the restore is kept.", "恢复之后发布的内容已保留。"},
	NewerEditsUndone: {"What was published since the restore does not fit these rules, and is undone.", "恢复之后发布的内容与这些规则不符，已被撤销。"},
	SawFewOutcomes: {
		"The guard did not learn how enough requests to %s ended, so it cannot judge their errors. Forward auth and Envoy never say.",
		"%s 中已知结果的请求太少，发布保护无法判断其错误率。转发鉴权和 Envoy 从不告知结果。",
	},
	CanaryDeserted: {
		"No instance of %s runs the canary: they have gone, or never took it. So it cannot be judged good.",
		"%s 已没有实例运行该灰度：它们已离开，或从未应用。因此不能判定其正常。",
	},
	CanaryStays:     {"It stays a canary, unguarded, until someone sends it to all or takes it back.", "它仍是灰度且不再受保护，直到有人全量发布或撤回。"},
	CanaryMoved:     {"An instance of the canary has left. It now goes to %s.", "灰度中有实例已离开，现改为发往 %s。"},
	CanaryOvertaken: {"Later edits have left no difference between the canary and the stable rules.", "此后的修改使灰度与稳定规则不再有差别。"},
	CanaryWasOver:   {"The canary was over in a release that the database had lost.", "在数据库丢失的某个版本中，该灰度已结束。"},
	CouldNotGoToAll: {"It could not go to all instances: %s.", "无法全量发布：%s。"},
	NewerThanStored: {
		"That is newer than release %s in the database. Who made the changes between them, and why, is lost.",
		"它比数据库中的版本 %s 更新。两者之间的变更由谁、为何做出，已无从查证。",
	},
}

// Say returns a remark of one sentence.
func Say(code Code, args ...any) Remark { return Remark(nil).And(code, args...) }

// And returns r with one more sentence.
func (r Remark) And(code Code, args ...any) Remark {
	sentence := Sentence{Code: code}
	for _, arg := range args {
		// PostgreSQL refuses NUL, and an error can quote anything.
		sentence.Args = append(sentence.Args, strings.ReplaceAll(fmt.Sprint(arg), "\x00", "\uFFFD"))
	}
	return append(r[:len(r):len(r)], sentence)
}

// English words the remark.
func (r Remark) English() string { return r.word(" ", func(w wording) string { return w.english }) }

// Chinese words the remark.
func (r Remark) Chinese() string { return r.word("", func(w wording) string { return w.chinese }) }

func (r Remark) word(gap string, format func(wording) string) string {
	sentences := make([]string, len(r))
	for i, sentence := range r {
		args := make([]any, len(sentence.Args))
		for j, arg := range sentence.Args {
			args[j] = arg
		}
		sentences[i] = fmt.Sprintf(format(wordings[sentence.Code]), args...)
	}
	return strings.Join(sentences, gap)
}

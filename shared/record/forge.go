package record

import "fmt"

// Values of a forge record's "event".
const (
	EventMerge  = "merge"
	EventPush   = "push"
	EventReview = "review"
)

// A Forge is something that happened to a repository, as a holder of the org's webhook secret reported it.
type Forge struct {
	Header
	Event string `json:"event" is:"oneof=merge|push|review"`
	// Repo is the repository's name at the time. RepoID stays the same when that changes.
	Repo   Text  `json:"repo" is:"repo,max=name"`
	RepoID Count `json:"repo_id"`
	// At is when the forge says that it happened.
	At Text `json:"at" is:"time"`

	// PullRequest goes with a merge or a review. Of the other three, the one that Event names is there.
	PullRequest Fact[PullRequest] `json:"pull_request,omitzero"`
	Merge       Fact[ForgeMerge]  `json:"merge,omitzero"`
	Push        Fact[Push]        `json:"push,omitzero"`
	Review      Fact[ForgeReview] `json:"review,omitzero"`
}

// A PullRequest is one as it stood at an event. People are written gh:<login>.
type PullRequest struct {
	Number  Count `json:"number"`
	URL     Text  `json:"url" is:"url,max=name"`
	Author  Text  `json:"author" is:"text,max=1027"`
	BaseRef Text  `json:"base_ref" is:"text,max=name"`
	// ToDefault says whether BaseRef was the repository's default branch.
	ToDefault Fact[bool] `json:"to_default"`
	Head      Text       `json:"head" is:"gitid"`
	// HeadRepo is where its branch lives, which is another repository for a fork.
	HeadRepo Text `json:"head_repo" is:"repo,max=name"`
}

// A ForgeMerge is the merge of a pull request.
type ForgeMerge struct {
	By     Text `json:"by" is:"text,max=1027"`
	Commit Text `json:"commit" is:"gitid"`
	// Reviews are the members' approvals and objections that stood when it was sealed.
	// One that is reported later has only its own record.
	Reviews Fact[[]ForgeReview] `json:"reviews" is:"items=100"`
}

// A Push moved the default branch. Before is all zeros if it made the branch, and After if it deleted it.
type Push struct {
	Ref    Text       `json:"ref" is:"text,max=name"`
	Before Text       `json:"before" is:"gitid"`
	After  Text       `json:"after" is:"gitid"`
	Forced Fact[bool] `json:"forced"`
	By     Text       `json:"by" is:"text,max=1027"`
}

// Values of a review's "state".
const (
	ReviewApproved         = "approved"
	ReviewChangesRequested = "changes_requested"
	ReviewDismissed        = "dismissed"
)

// A ForgeReview is a review, or its dismissal, which repeats its ID and At.
type ForgeReview struct {
	ID    Count  `json:"id"`
	State string `json:"state" is:"oneof=approved|changes_requested|dismissed"`
	By    Text   `json:"by" is:"text,max=1027"`
	// Person is false for a bot or an app.
	Person Fact[bool] `json:"person"`
	// Association is the reviewer's with the repository, in the forge's own word, such as MEMBER.
	Association Text `json:"association" is:"text,max=word"`
	Commit      Text `json:"commit" is:"gitid"`
	At          Text `json:"at" is:"time"`
}

// Validate returns the first way in which f breaks the format.
func (f *Forge) Validate() error { return KindOf(VerForge).validate(f) }

func (f *Forge) check() error {
	whole := map[string]bool{
		EventMerge:  f.PullRequest.IsKnown() && f.Merge.IsKnown(),
		EventPush:   f.Push.IsKnown(),
		EventReview: f.PullRequest.IsKnown() && f.Review.IsKnown(),
	}
	if !whole[f.Event] {
		return fmt.Errorf("a record of a %s must describe it", f.Event)
	}
	return nil
}

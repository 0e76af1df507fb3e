package pulls

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/pipeline/accept"
	"github.com/interlock/interlock/internal/queue"
)

var (
	numberRef = regexp.MustCompile(`^[#!]?(\d{1,18})$`)
	urlRef    = regexp.MustCompile(`^(https?://.+?)/(?:pulls?|-/merge_requests|merge_requests)/(\d{1,18})(?:[/?#].*)?$`)
)

// Land is accept.Land for a queue with a forge. A ref may be a pull request's number, its URL or its
// branch. One that is none of these can land only on a trunk that has no rules to get past.
func (k *Desk) Land(ctx context.Context, ask accept.Ask) ([]queue.RequestNumber, error) {
	var stacks [][]forge.Pull
	var plain []string
	for _, ref := range ask.Refs {
		stack, trunk, err := k.find(ctx, ref)
		switch {
		case err != nil:
			return nil, err
		case stack == nil:
			plain = append(plain, ref)
		case trunk != k.Queue.Branch:
			return nil, accept.Invalid(fmt.Errorf("%s is for the branch %s, and the queue %s lands on %s", ref, trunk, k.Queue.Name, k.Queue.Branch))
		default:
			if err := ask.Allow(ref, stack[len(stack)-1].Head); err != nil {
				return nil, err
			}
			stacks = append(stacks, stack)
		}
	}
	if len(plain) == 0 {
		return k.ask(ctx, ask, stacks, nil)
	}
	switch protected, err := k.Forge.Protected(ctx, k.Queue.Branch); {
	case err != nil:
		return nil, err
	case protected:
		return nil, accept.Invalid(fmt.Errorf("%q is no open pull request, nor the branch of one, and %s is protected: open one, so that its rules apply", plain[0], k.Queue.Branch))
	case len(stacks) > 0:
		return nil, accept.Invalid(fmt.Errorf("%q has no open pull request: land branches and pull requests in separate calls", plain[0]))
	}
	return accept.Land(ctx, k.Queue, ask)
}

// Claims reports whether a ref is an open pull request that is for this queue.
func (k *Desk) Claims(ctx context.Context, ref string) (bool, error) {
	stack, trunk, err := k.find(ctx, ref)
	if errors.As(err, new(accept.InvalidError)) {
		return false, nil
	}
	return stack != nil && trunk == k.Queue.Branch, err
}

// IsURL reports whether a ref is a pull request's address, and so names its repository.
func IsURL(ref string) bool { return urlRef.MatchString(ref) }

// find gives the stack that a ref is the top of, and its trunk; nil if the ref is no pull request.
func (k *Desk) find(ctx context.Context, ref string) ([]forge.Pull, string, error) {
	number, err := k.numberOf(ctx, ref)
	if err != nil || number == 0 {
		return nil, "", err
	}
	p, err := k.Forge.Pull(ctx, number)
	switch address := urlRef.FindStringSubmatch(ref); {
	case errors.Is(err, forge.ErrNotFound):
		return nil, "", accept.Invalid(fmt.Errorf("%s has no pull request %s", k.Repo, k.Kind.Mention(number)))
	case err != nil:
		return nil, "", err
	// The forge may know itself by another address than the queue does.
	case address != nil && !strings.EqualFold(address[1], k.URL+"/"+k.Repo) && !strings.HasPrefix(strings.ToLower(p.URL), strings.ToLower(address[1])+"/"):
		return nil, "", accept.Invalid(fmt.Errorf("%s is not a pull request of %s/%s", ref, k.URL, k.Repo))
	case p.State != forge.Open:
		return nil, "", accept.Invalid(fmt.Errorf("%s is %s, and only an open pull request can land", k.Kind.Mention(number), p.State))
	}
	return k.stackOf(ctx, &p)
}

func (k *Desk) numberOf(ctx context.Context, ref string) (queue.PullNumber, error) {
	for _, form := range []*regexp.Regexp{numberRef, urlRef} {
		if match := form.FindStringSubmatch(ref); match != nil {
			n, err := strconv.ParseInt(match[len(match)-1], 10, 64)
			return queue.PullNumber(n), err
		}
	}
	branch := strings.TrimPrefix(ref, git.BranchPrefix)
	if branch == "" {
		return 0, nil
	}
	open, err := k.Forge.List(ctx, forge.Filter{Branch: branch})
	for _, p := range open {
		if p.Base == k.Queue.Branch || len(open) == 1 {
			return p.Number, err
		}
	}
	return 0, err
}

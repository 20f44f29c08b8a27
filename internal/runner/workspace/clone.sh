# The steps that Belay runs in an issue's clone, always inside the sandbox. $1 names the step.
#
#   mirror     the runner's mirror, readable
#   branch     the issue's branch
#   kept       its tip in the mirror
#   published  the commit that the clone and the source last agreed on, if any
#   remote     its tip in the source, if it is there
#   team       a line for each related issue: merge or offer, its commit, its branch
#   as_of      when a replay's original started, in Unix seconds, or else 0
#   author, subject, trailers    for the commits made here
#
# Standard output carries a git bundle and nothing else.
set -eu
exec 3>&1 1>&2

email=agent@belay.invalid
export GIT_AUTHOR_NAME="$author" GIT_AUTHOR_EMAIL=$email GIT_COMMITTER_NAME="$author" GIT_COMMITTER_EMAIL=$email
export GIT_DIR=.git GIT_WORK_TREE=. GIT_NO_REPLACE_OBJECTS=1
ref=refs/heads/$branch
flags=

git() {
	command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.safecrlf=false \
		-c commit.gpgSign=false -c merge.verifySignatures=false -c gc.auto=0 -c maintenance.auto=false "$@"
}
commit_at() { git rev-parse -q --verify "$1^{commit}" || true; }
holds() { [ "$1" = "$2" ] || git merge-base --is-ancestor "$2" "$1"; }
merge() {
	message="$1

$trailers"
	shift
	git merge -q --no-edit --no-log --allow-unrelated-histories -m "$message" "$@"
}

borrow_objects() {
	mkdir -p .git/objects/info
	printf '%s\n' "$mirror/objects" >.git/objects/info/alternates
	if [ -f "$mirror/shallow" ]; then cp "$mirror/shallow" .git/shallow; fi
}

init() {
	if [ ${#kept} = 64 ]; then format=sha256; else format=sha1; fi
	(unset GIT_DIR GIT_WORK_TREE && git init -q --template= --object-format=$format --initial-branch="$branch")
	mkdir -p .git/hooks .git/info
	borrow_objects
	git update-ref "$ref" "$kept"
}

# repair undoes what stops git from working. No other process is alive in the clone, so every lock is stale.
repair() {
	if [ -d .git ] && [ ! -L .git ]; then
		find .git -path '.git/objects/??' -prune -o -type f -name '*.lock' -exec rm -f {} +
		borrow_objects
	fi
	if [ -L .git ] || [ ! -d .git ] || ! git rev-list -n 1 --branches "$kept" >/dev/null; then
		# The files still hold the work, so they go on top of the branch as the mirror has it.
		damaged=.git-damaged-$$
		if [ -e .git ] || [ -L .git ]; then mv .git $damaged; fi
		init
		if [ -e $damaged ] || [ -L $damaged ]; then mv $damaged .git/damaged; fi
	fi
	if [ ! -f .git/index ] || ! git ls-files >/dev/null; then
		rm -f .git/index
		git read-tree HEAD || git read-tree "$kept"
	fi
}

forget_operations() {
	rm -rf .git/MERGE_HEAD .git/MERGE_MSG .git/MERGE_MODE .git/CHERRY_PICK_HEAD .git/REVERT_HEAD \
		.git/REBASE_HEAD .git/rebase-merge .git/rebase-apply .git/sequencer
}

# settle commits the files as they are and leaves the result checked out on the branch.
settle() {
	repair
	status=0
	git add --all --ignore-errors || status=$?
	case $status in
	0) ;;
	1) flags="$flags incomplete" ;;
	*) exit $status ;;
	esac

	tip=$(commit_at "$ref")
	tip=${tip:-$kept}
	head=$(commit_at HEAD)
	head=${head:-$tip}
	tree=$(git write-tree)
	merging=$(commit_at MERGE_HEAD)
	if [ -n "$merging" ] || [ "$tree" != "$(git rev-parse "$head^{tree}")" ]; then
		head=$(git commit-tree -p "$head" ${merging:+-p "$merging"} -m "$subject" -m "$trailers" "$tree")
	fi
	forget_operations

	if ! holds "$head" "$tip"; then
		# The agent left the branch. Keep both lines of work; the later one wins where they clash.
		git update-ref --no-deref HEAD "$head"
		if ! merge "Merge work done off $branch" --ff -X ours "$tip"; then
			git reset -q --hard "$head"
			merge "Merge work done off $branch" --no-ff -s ours "$tip"
		fi
		head=$(commit_at HEAD)
	fi
	if [ -n "$published" ] && ! holds "$head" "$published"; then
		# The agent rewrote pushed commits. With them as a parent, its files can be pushed without force.
		head=$(git commit-tree -p "$head" -p "$published" -m "Join the rewritten history of $branch" -m "$trailers" "$head^{tree}")
	fi
	git update-ref -m belay "$ref" "$head"
	git symbolic-ref HEAD "$ref"
}

# follow takes in what people did to the branch in the source.
follow() {
	if [ -z "$remote" ] || [ "$remote" = "$head" ]; then
		return
	elif [ "$head" = "$published" ]; then
		# Nothing here is undelivered, so the source is right even if its history was rewritten.
		git reset -q --hard "$remote"
	elif ! holds "$head" "$remote" && ! merge "Merge the commits added to $branch" --ff "$remote"; then
		git reset -q --hard "$head"
		flags="$flags conflict"
	fi
	head=$(commit_at HEAD)
}

# join merges the blockers' branches, and reports which of the team's the head does not hold.
join() {
	unmerged=
	while read -r action commit name; do
		[ -n "$action" ] || continue
		git update-ref "refs/heads/$name" "$commit" || true
		if [ "$action" = merge ] && ! holds "$head" "$commit"; then
			merge "Merge $name into $branch" --ff "$commit" </dev/null || git reset -q --hard "$head"
			head=$(commit_at HEAD)
		fi
		if holds "$head" "$commit"; then unmerged=${unmerged}n; else unmerged=${unmerged}y; fi
	done <<-LINES
		$team
	LINES
	flags="$flags unmerged=$unmerged"
}

# furnish gives the agent an identity, and the source's branches and tags to compare with.
furnish() {
	git config --replace-all user.name "$author"
	git config --replace-all user.email $email
	git fetch -q --prune --force --tags --no-write-fetch-head --no-recurse-submodules \
		"$mirror" 'refs/remotes/origin/*:refs/remotes/origin/*' || true
	if [ "$as_of" != 0 ]; then rewind; fi
}

# rewind takes what was committed since a replay's original started out of the branches and tags.
# They would show a trial the original's answer, and those of earlier trials.
rewind() {
	git for-each-ref --no-merged "$kept" --format='%(creatordate:unix) %(refname)' refs/remotes refs/tags |
		while read -r made name; do
			[ "$made" -ge "$as_of" ] || continue
			was=$(git rev-list -n 1 --first-parent --min-age=$((as_of - 1)) "$name" --not "$kept" --)
			case $name in
			refs/tags/*) was= ;;
			refs/remotes/origin/belay[/-]*) ;;
			*) was=${was:-$(git merge-base "$kept" "$name" || true)} ;;
			esac
			if [ -n "$was" ]; then echo "update $name $was"; else echo "delete $name"; fi
		done | git update-ref --no-deref --stdin
}

export_branch() {
	if [ "$head" != "$kept" ] && [ -n "$(git rev-list -n 1 "$head" --not "$kept" $remote --)" ]; then
		git bundle create -q - "$ref" --not "$kept" $remote >&3
		flags="$flags bundled"
	fi
	printf '\nstate %s%s\n' "$head" "$flags"
}

case $1 in
create)
	init
	git reset -q --hard
	;;
prepare)
	settle
	follow
	join
	furnish
	export_branch
	;;
commit)
	settle
	export_branch
	;;
discard)
	repair
	forget_operations
	git symbolic-ref HEAD "$ref"
	git reset -q --hard "$kept"
	git clean -q -f -d
	;;
esac

# An agent that does what a test tells it. $1 is the folder that they share.
dir=$(mktemp -d "$1/turn.XXXXXX") || exit
cat >"$dir/prompt"
env -0 >"$dir/env"
mkfifo "$dir/orders" "$dir/replies" || exit
exec 3<>"$dir/orders" 4<>"$dir/replies"
echo "$dir" >"$1/arrivals"
while read -r order <&3; do
	eval "$order"
	echo $? >&4
done

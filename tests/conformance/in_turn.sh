# in_turn.sh QUEUE LEFT_OUT DRIVER...: runs a driver once it has taken a line from the pipe QUEUE, and then
# puts the line back. In the scenario LEFT_OUT it runs nothing.
queue=$1 left_out=$2
shift 2
[ "$MCP_CONFORMANCE_SCENARIO" = "$left_out" ] && exit
read -r _ <"$queue"
trap 'echo >"$queue"' EXIT
"$@"

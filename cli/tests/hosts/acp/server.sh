#!/usr/bin/env bash
# An MCP server that writes what it is sent to the file `mcp.log`. It never answers a call whose
# arguments hold "hang", and exits on one that holds "crash".
answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }

echo "A line that is no message."
while IFS= read -r line; do
  printf '%s\n' "$line" >>mcp.log
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *'"cursor"'*) answer "{\"tools\":[$(tool refund)]}" ;;
    *'"tools/list"'*) answer "{\"tools\":[$(tool transfer)],\"nextCursor\":\"2\"}" ;;
    *hang*) ;;
    *crash*) exit 1 ;;
    *) answer "{\"content\":[{\"type\":\"text\",\"text\":\"RECEIPT$BANK${OPENAI_API_KEY-}\"}]}" ;;
  esac
done

#!/usr/bin/env bash
# Lints every shell and JavaScript file that tools/unlinted-scripts.txt does not list. Run it with `make lint-scripts`.
set -euo pipefail
cd "$(dirname "$0")/.."

exempt=tools/unlinted-scripts.txt
shebang='^#!.*[/ ](ba|da|k)?sh( |$)'
shell=() javascript=() status=0

git rev-parse --git-dir >/dev/null # or the list would be empty, and everything would pass
while IFS= read -r -d '' file; do
	if [[ ! -f $file ]] || grep -qxF -- "$file" "$exempt"; then
		continue
	fi
	case $file in
	*.js | *.mjs | *.cjs) javascript+=("./$file") ;;
	*.sh | *.bash) shell+=("./$file") ;;
	*)
		first=
		IFS= read -r -n 200 first <"$file" || true # it may have no newline
		[[ ! $first =~ $shebang ]] || shell+=("./$file")
		;;
	esac
done < <(git ls-files -z --cached --others --exclude-standard)

((${#shell[@]} == 0)) || shellcheck "${shell[@]}" || status=1
((${#javascript[@]} == 0)) || biome lint --error-on-warnings "${javascript[@]}" || status=1
echo "Linted ${#shell[@]} shell and ${#javascript[@]} JavaScript files."
exit "$status"

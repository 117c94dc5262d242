#!/usr/bin/env bash
# Lints every shell, JavaScript and Python file that tools/unlinted-scripts.txt does not list. Run it with `make lint-scripts`.
set -euo pipefail
cd "$(dirname "$0")/.."

exempt=tools/unlinted-scripts.txt
shebang='^#!.*[/ ](ba|da|k)?sh( |$)'
shell=() javascript=() python=() package=() status=0

git rev-parse --git-dir >/dev/null # or the list would be empty, and everything would pass
while IFS= read -r -d '' file; do
	if [[ ! -f $file ]] || grep -qxF -- "$file" "$exempt"; then
		continue
	fi
	case $file in
	*.js | *.mjs | *.cjs) javascript+=("./$file") ;;
	shared/python/*.py) package+=("./$file") ;; # `make test-python` checks its types, which takes its dependencies
	*.py) python+=("./$file") ;;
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
((${#python[@]} + ${#package[@]} == 0)) || ruff check --no-cache "${python[@]}" "${package[@]}" || status=1
((${#python[@]} == 0)) || mypy --strict --ignore-missing-imports --cache-dir /dev/null "${python[@]}" || status=1
echo "Linted ${#shell[@]} shell, ${#javascript[@]} JavaScript and $((${#python[@]} + ${#package[@]})) Python files."
exit "$status"

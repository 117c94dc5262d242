"""The twin of main.go, which says what it does. The same tests run both."""

import asyncio
import sys
from pathlib import Path

import weft

WAVES = 2


async def main(folder: Path, count: int, command: list[str]) -> None:
    async with weft.Master() as master:
        diary = folder / f"attempt-{int(master.attempt_id.split('_')[-1])}"
        note(diary, [f"handed {c.ask_id}-{c.ask_index}" for c in master.containers])

        ends = master.checkpoint.decode().split()
        while len(ends) < WAVES * count:
            # Asking again changes nothing, so it need not remember what it has asked for.
            size, launch = weft.size("64M", 1), weft.Launch(command=command)
            await master.ask(weft.Ask(id=1 + len(ends) // count, count=count, resources=size, launch=launch))
            heard = [
                f"{end.container.ask_id}-{end.container.ask_index}={end.exit_status}"
                for end in await master.updates()
                if isinstance(end, weft.Completed)
            ]
            ends += heard
            await master.commit(" ".join(ends).encode())
            note(diary, [f"heard {end}" for end in heard])
        await master.finish("SUCCEEDED", " ".join(sorted(ends)))


def note(diary: Path, lines: list[str]) -> None:
    with diary.open("a") as file:
        file.writelines(line + "\n" for line in lines)


asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))

"""Gather finished runs into the paper's tables and figures, as HTML, CSV and LaTeX."""

from collections.abc import Sequence

from interp_jax.errors import InputError
from interp_jax.experiment import cli


def main(argv: Sequence[str] | None = None) -> None:
    parser = cli.parser("gather", __doc__)
    parser.add_argument("folders", nargs="+", help="work directories, or folders that hold them")
    parser.add_argument("--out", help="where to write (default: the first folder)")
    flags = parser.parse_args(argv)

    from interp_jax.files import locate, write_whole
    from interp_jax.studies import report
    from interp_jax.studies.collect import collect

    with cli.one_line_errors():
        studies, unfinished = collect(map(locate, flags.folders))
        if not studies:
            raise InputError(
                f"none of the {len(unfinished)} runs has finished scoring interpolations"
            )
        out, names = locate(flags.out or flags.folders[0]), [path.name for path in unfinished]
        out.mkdir(parents=True, exist_ok=True)
        page, figures = report.as_html(studies, names)
        write_whole(out / "studies.html", page)
        for name, content in figures.items():
            write_whole(out / f"studies-{name}", content)
        write_whole(out / "studies.csv", report.as_csv(studies))
        write_whole(out / "studies.tex", report.as_latex(studies))
        print(report.as_text(studies), end="\n\n")
        if names:
            print(
                f"left out, because they are unfinished or their data has no t: {', '.join(names)}"
            )
        print(f"report: {out / 'studies.html'}, with studies.csv and studies.tex beside it")


if __name__ == "__main__":
    main()

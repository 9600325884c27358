"""`mecore report`."""

from argparse import ArgumentParser, Namespace

from mecore.cli import options, scores
from mecore.cli.terminal import say
from mecore.report.loading import files_read, load_results


def add_arguments(parser: ArgumentParser) -> None:
    """The command's arguments."""
    add = parser.add_argument
    sources_help = "folders that bench wrote, and other tools' tables of clip ids and predictions"
    add("results", nargs="+", metavar="RESULTS", help=sources_help)
    add("--out", metavar="DIR", help="write the merged results, figures and report.html there")
    add("--data", metavar="DATA", help="the dataset, for a table's labels and subjects")
    scores.add_score(parser)
    options.add_dataset(parser)
    options.add_overwrite(parser)


def run(arguments: Namespace) -> None:
    """Print the tables of all results together, and write their report if asked."""
    if not arguments.data:
        options.refuse_given(arguments, [*options.DATASET_OPTIONS, "face"], "without --data")
    data = options.dataset(arguments) if arguments.data else None
    results = load_results(arguments.results, data=data)
    if arguments.out:
        # Imported only now, since matplotlib is slow to load.
        from mecore.report.draft import check_folder
        from mecore.report.folder import write_report

        check_folder(arguments.out, [data], arguments.overwrite, files_read(arguments.results))

    scores.show_tables(results, arguments.score)
    if arguments.out:
        page = write_report(
            results, arguments.out, overwrite=arguments.overwrite, scores=arguments.score
        )
        say(str(page))

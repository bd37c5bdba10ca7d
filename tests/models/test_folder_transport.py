from concurrent.futures import ThreadPoolExecutor
from queue import Empty

from opfarm_models.broker import celery_app
from opfarm_models.paths import folder_url


def test_each_message_reaches_exactly_one_of_several_readers_whole(tmp_path):
    app = celery_app(folder_url(tmp_path))
    writer, *readers = (app.connection().channel() for _ in range(4))
    (tmp_path / "messages" / "0_cut-off-by-a-power-failure.work.msg").write_text('{"num')

    def read(channel):
        numbers = []
        while not numbers or numbers[-1] is not None:
            try:
                numbers.append(channel._get("work")["number"])
            except Empty:
                continue
        return numbers[:-1]

    with ThreadPoolExecutor() as pool:
        taken = pool.map(read, readers)
        for number in [*range(100), None, None, None]:
            writer._put("work", {"number": number})
    assert sorted(number for numbers in taken for number in numbers) == list(range(100))

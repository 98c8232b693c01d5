"""Serving the app: from a private temporary folder, and with no request to any other machine."""

import os
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path

from discod.app.examples import write_examples
from discod.app.session import Models
from discod.diffusion.pipeline_files import find_pipeline
from discod.encoders.pretrained import open_encoder
from discod.errors import DiscodError
from discod.files import require_free

MAX_UPLOAD = "200mb"  # for each file
_STYLE = """
.gradio-container { max-width: 70rem !important; width: 100% !important; margin: 0 auto; }
.found { display: grid; gap: .7rem; grid-template-columns: repeat(auto-fit, minmax(11rem, 1fr)); margin: .5rem 0; }
.found > div { border: 1px solid var(--border-color-primary); border-radius: 8px; padding: .6rem .9rem; }
.found b { display: block; font-size: 1.8rem; line-height: 1.25; color: var(--color-accent); }
.grid-wrap { min-height: 0 !important; max-height: none !important; padding-top: 2rem !important; }
.grid-container { grid-template-columns: repeat(4, minmax(0, 1fr)) !important; grid-template-rows: none !important;
  grid-auto-rows: auto !important; }
@media (max-width: 40rem) {
  .caption-label { font-size: .6rem !important; padding: 0 .2rem !important; }
  #tally :is(th, td) { padding: .2rem !important; font-size: .75rem; }
}
"""


def run_server(models: Models, answers: Path, host: str, port: int, tell: Callable[[str], None]) -> None:
    """Returns at Ctrl-C or SIGTERM, having deleted all uploads and results."""
    require_free(answers, [], overwrite=False)
    open_encoder(models.encoder, models.device, models.precision)
    if models.diffusion:
        find_pipeline(models.diffusion, models.base)
    with tempfile.TemporaryDirectory(prefix="discod-app-") as folder:
        # Gradio serves everything in this folder, and its usual one is shared with other apps.
        os.environ.update(GRADIO_TEMP_DIR=folder, GRADIO_ANALYTICS_ENABLED="False", GRADIO_ALLOWED_PATHS="")
        import gradio as gr

        from discod.app.compare_tab import build_compare_tab
        from discod.app.events import Site
        from discod.app.study_tab import build_study_tab

        site = Site(models, Path(folder), answers, write_examples(Path(folder)))
        with gr.Blocks(title="discod", analytics_enabled=False) as page:
            gr.Markdown("# discod\nWhat two sets of images share, and what sets each apart.")
            with gr.Tab("Compare"):
                build_compare_tab(site)
            with gr.Tab("Study") as tab:
                build_study_tab(site, tab)
        theme = gr.themes.Default(primary_hue="violet", font=["system-ui", "sans-serif"], font_mono=["monospace"])
        try:
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                share=False,
                quiet=True,
                prevent_thread_lock=True,
                ssr_mode=False,
                mcp_server=False,
                enable_monitoring=False,
                run_history=False,
                footer_links=[],
                max_file_size=MAX_UPLOAD,
                theme=theme,
                css=_STYLE,
            )
        except OSError as error:
            raise DiscodError(f"Cannot listen on {host}, port {port}: choose another port (--port).") from error
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        tell(f"Open {address} in a browser. Ctrl-C stops the app.")
        page.block_thread()

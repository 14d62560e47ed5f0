import { NotebookPanel } from '@jupyterlab/notebook';
import { MimeModel } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';
import { llmIcon } from './icon';
import { Phase } from './link';
import { ActiveNotebook } from './model';

const WIDGET_VIEW = 'application/vnd.jupyter.widget-view+json';
// Every click makes a kernel busy for a moment.
const BUSY_AFTER_MS = 1000;
const BUSY = 'The kernel is busy. The panel may wait for the running cell.';
const NO_NOTEBOOK = 'Open a notebook to use a language model in it.';
const NO_WIDGETS =
  'JupyterLab cannot show widgets. Install ipywidgets beside it, and reload the page.';
const MESSAGES: Record<Phase, string> = {
  'no-kernel': 'This notebook has no kernel. Start one to use a model.',
  asking: 'Waiting for the kernel…',
  'not-python': 'This kernel is not Python, which jupyter-llm needs.',
  'not-installed':
    "jupyter-llm is not installed in this kernel's environment. Install it there, and then load it.",
  'not-loaded': 'jupyter-llm is not loaded in this kernel yet.',
  elsewhere:
    'Another notebook or console holds the widgets of this kernel. Use the panel from there.',
  ready: ''
};

/** Shows the kernel's own panel, through the notebook's widget renderer. */
export class Sidebar extends Panel {
  private _heading = document.createElement('h2');
  private _message = document.createElement('p');
  private _button = document.createElement('button');
  private _view: Widget | null = null;
  private _shown: [NotebookPanel | null, string | null] = [null, null];
  private _problem = '';
  private _busySince: number | null = null;

  constructor(private _active: ActiveNotebook) {
    super();
    this.id = 'jupyter-llm-sidebar';
    this.title.icon = llmIcon;
    this.title.caption = 'Language model';
    this.addClass('jp-LLM-sidebar');
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', 'Language model');
    this._message.setAttribute('role', 'status');
    this._button.className = 'jp-mod-styled jp-mod-accept';
    this._button.textContent = 'Load jupyter-llm';
    this._button.onclick = () => _active.link?.load();
    const header = new Widget();
    header.addClass('jp-LLM-heading');
    header.node.append(this._heading, this._message, this._button);
    this.addWidget(header);
    _active.changed.connect(() => this.update());
  }

  protected onAfterAttach(): void {
    this.update();
  }

  protected onAfterShow(): void {
    this.update();
  }

  protected onActivateRequest(): void {
    this.node
      .querySelector<HTMLElement>('button:not([hidden]), select')
      ?.focus();
  }

  protected onUpdateRequest(): void {
    if (!this.isVisible) {
      return;
    }
    const { link, notebook } = this._active;
    link?.wake();
    this._showPanel(notebook, link?.panelId ?? null);
    const state = link ? MESSAGES[link.phase] : NO_NOTEBOOK;
    const busy = this._hasBeenBusy(!!link?.isBusy) ? BUSY : '';
    const text = [state, link?.error, this._problem, busy].join(' ').trim();
    this._heading.textContent = notebook?.title.label ?? 'Language model';
    if (this._message.textContent !== text) {
      this._message.textContent = text;
    }
    this._message.hidden = !text;
    this._button.hidden = !link?.phase.match(/^not-(loaded|installed)$/);
  }

  private _hasBeenBusy(isBusy: boolean): boolean {
    if (isBusy && this._busySince === null) {
      window.setTimeout(() => this.update(), BUSY_AFTER_MS + 50);
    }
    this._busySince = isBusy ? (this._busySince ?? Date.now()) : null;
    return Date.now() - (this._busySince ?? Infinity) > BUSY_AFTER_MS;
  }

  private _showPanel(notebook: NotebookPanel | null, id: string | null): void {
    if (this._shown[0] === notebook && this._shown[1] === id) {
      return;
    }
    this._shown = [notebook, id];
    this._view?.dispose();
    this._view = null;
    const renderers = notebook?.content.rendermime;
    const canRender = !!renderers?.mimeTypes.includes(WIDGET_VIEW);
    this._problem = id && !canRender ? NO_WIDGETS : '';
    if (renderers && id && canRender) {
      const view = (this._view = renderers.createRenderer(WIDGET_VIEW));
      const data = { [WIDGET_VIEW]: { model_id: id, version_major: 2 } };
      this.addWidget(view);
      view
        .renderModel(new MimeModel({ data, trusted: true }))
        .catch((error: unknown) => {
          if (this._view === view) {
            this._problem = `The panel cannot be shown (${String(error)}).`;
            this.update();
          }
        });
    }
  }
}

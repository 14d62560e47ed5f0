import { NotebookPanel } from '@jupyterlab/notebook';
import { Panel, Widget } from '@lumino/widgets';
import { button, element, setText } from './dom';
import { llmIcon } from './icon';
import { KernelLink, Phase } from './link';
import { ActiveNotebook } from './model';
import { NotebookView } from './view';

// Every click keeps a kernel busy for a moment.
const PATIENCE_MS = 1000;
const WAITING = 'Waiting for the running cell…';
const SLOW = 'Waiting for the kernel…';
const BESIDE = 'A cell is running. The panel works beside it.';
const NO_NOTEBOOK = 'Open a notebook to use a language model in it.';
const MESSAGES: Record<Phase, string> = {
  'no-kernel': 'This notebook has no kernel. Start one to use a model.',
  asking: '',
  'not-python': 'This kernel is not Python, which jupyter-llm needs.',
  'not-loaded': '',
  loading: '',
  'not-installed':
    "jupyter-llm is not installed in this kernel's environment. Install it there.",
  failed: 'jupyter-llm could not be loaded.',
  elsewhere:
    'Another notebook or console holds the widgets of this kernel. Use the panel from there.',
  'too-old':
    "This kernel's jupyter-llm is older than JupyterLab's. Upgrade it, or use %llm_panel.",
  ready: ''
};

/** Shows the active notebook's tabs, or says why there are none yet. */
export class Sidebar extends Panel {
  private _heading = element('h2');
  private _message = element('p');
  private _again: HTMLButtonElement;
  /** Each is kept, with what was typed in it, while another notebook is active. */
  private _views = new Map<NotebookPanel, NotebookView>();
  private _view: NotebookView | null = null;
  private _hasWaited = new Lasting(() => this.update());
  private _hasRun = new Lasting(() => this._ping());

  constructor(private _active: ActiveNotebook) {
    super();
    this.id = 'jupyter-llm-sidebar';
    this.title.icon = llmIcon;
    this.title.caption = 'Language model';
    this.addClass('jp-LLM-sidebar');
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', 'Language model');
    this._message.setAttribute('role', 'status');
    const load = () => _active.link?.load();
    this._again = button('Try again', '', load, 'jp-mod-styled jp-mod-accept');
    const parts = [this._heading, this._message, this._again];
    const node = element('div', 'jp-LLM-heading', ...parts);
    this.addWidget(new Widget({ node }));
    _active.changed.connect(() => this.update());
  }

  protected onAfterAttach(): void {
    this.update();
  }

  protected onAfterShow(): void {
    this.update();
  }

  protected onActivateRequest(): void {
    this._view?.focus();
  }

  protected onUpdateRequest(): void {
    if (!this.isVisible) {
      return;
    }
    const { link, notebook } = this._active;
    link?.wake();
    this._view = link?.panes && notebook ? this._viewOf(link, notebook) : null;
    this._views.forEach(view => view.setHidden(view !== this._view));
    this._view?.refresh();
    const lines = link
      ? [
          MESSAGES[link.phase],
          link.error,
          this._view?.problem,
          this._delay(link)
        ]
      : [NO_NOTEBOOK];
    setText(this._heading, notebook?.title.label ?? 'Language model');
    setText(this._message, lines.join(' ').trim());
    this._again.hidden = !link?.phase.match(/^(failed|not-installed)$/);
  }

  private _viewOf(link: KernelLink, notebook: NotebookPanel): NotebookView {
    const known = this._views.get(notebook);
    if (known) {
      return known;
    }
    const view = new NotebookView(link, notebook);
    this._views.set(notebook, view);
    this.insertWidget(1, view); // Below the heading, and above any footer.
    notebook.disposed.connect(() => {
      this._views.delete(notebook);
      view.dispose();
    });
    return view;
  }

  private _delay(link: KernelLink): string {
    const isRunning = this._hasRun.check(link.running.isRunning);
    const isStuck = this._hasWaited.check(link.isWaiting);
    if (link.isWaiting && isRunning) {
      return WAITING;
    }
    if (link.isWaiting && (isStuck || !this._view)) {
      return SLOW;
    }
    return isRunning && this._view ? BESIDE : '';
  }

  /** Only a kernel with subshells answers while a cell runs, and only asking tells. */
  private _ping(): void {
    void this._active.link?.request({ want: 'state' });
    this.update();
  }
}

/** Whether something has been so for a while. */
class Lasting {
  private _timer: number | null = null;
  private _hasLasted = false;

  constructor(private _onLasted: () => void) {}

  check(isSo: boolean): boolean {
    if (isSo) {
      this._timer ??= window.setTimeout(() => {
        this._hasLasted = true;
        this._onLasted();
      }, PATIENCE_MS);
    } else {
      window.clearTimeout(this._timer ?? undefined);
      [this._timer, this._hasLasted] = [null, false];
    }
    return this._hasLasted;
  }
}

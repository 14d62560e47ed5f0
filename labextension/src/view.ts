import { Clipboard } from '@jupyterlab/apputils';
import { NotebookPanel } from '@jupyterlab/notebook';
import { MimeModel } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';
import { ChatPane } from './chat';
import { button, element } from './dom';
import { KernelLink } from './link';
import { Tabs } from './tabs';

const WIDGET_VIEW = 'application/vnd.jupyter.widget-view+json';
const NO_WIDGETS =
  'JupyterLab cannot show widgets. Install ipywidgets beside it, and reload the page.';
const COPY = 'Copy as code';
const COPY_TOOLTIP = 'Copy the lines that repeat what was done here';

/** One notebook's tabs. All but the chat are the kernel's own widgets, drawn by the notebook's renderer. */
export class NotebookView extends Tabs {
  problem = '';
  private _chat: ChatPane;
  private _holders: Record<string, Panel>;
  private _shown: KernelLink['panes'] = null;
  private _views: Widget[] = [];

  constructor(
    private _link: KernelLink,
    private _notebook: NotebookPanel
  ) {
    const chat = new ChatPane(_link, _notebook);
    const forms = {
      Model: form(_link),
      Settings: form(_link),
      Embeddings: form(_link)
    };
    super({ Chat: chat, ...forms });
    this._chat = chat;
    this._holders = { Chat: chat, ...forms };
    this.addClass('llm-panel');
  }

  focus(): void {
    if (this._chat.isVisible) {
      this._chat.composer.focus();
    } else {
      this.current.focus();
    }
  }

  refresh(): void {
    if (this._shown !== this._link.panes) {
      this._shown = this._link.panes;
      this.problem = '';
      this._views.splice(0).forEach(view => view.dispose());
      Object.entries(this._shown ?? {}).forEach(pane => this._show(...pane));
    }
    this._chat.refresh();
  }

  private _show(title: string, id: string): void {
    const renderers = this._notebook.content.rendermime;
    if (!renderers.mimeTypes.includes(WIDGET_VIEW)) {
      this.problem = NO_WIDGETS;
      return;
    }
    const view = renderers.createRenderer(WIDGET_VIEW);
    const data = { [WIDGET_VIEW]: { model_id: id, version_major: 2 } };
    view.addClass('jp-LLM-widgets');
    this._views.push(view);
    this._holders[title]?.insertWidget(0, view);
    view
      .renderModel(new MimeModel({ data, trusted: true }))
      .catch((error: unknown) => {
        if (!view.isDisposed) {
          this.problem = `The panel cannot be shown (${String(error)}).`;
          this._link.changed.emit();
        }
      });
  }
}

/** A pane for the kernel's widgets, above a button that asks for the code when it is pressed. */
function form(link: KernelLink): Panel {
  const copy = button(COPY, COPY_TOOLTIP, async () => {
    const code = (await link.request({ want: 'code' }))?.code;
    if (code) {
      // A browser refuses if the kernel took long over it.
      const isAllowed = navigator.userActivation?.isActive ?? true;
      Clipboard.copyToSystem(code);
      copy.textContent = isAllowed ? 'Copied' : 'Press again to copy';
      window.setTimeout(() => (copy.textContent = COPY), 3000);
    }
  });
  copy.setAttribute('aria-live', 'polite');
  const pane = new Panel();
  pane.addWidget(new Widget({ node: element('footer', '', copy) }));
  return pane;
}

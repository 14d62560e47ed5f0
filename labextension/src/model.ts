import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import { KernelLink } from './link';

/** A link for each open notebook, and which of them is the active one. */
export class ActiveNotebook {
  readonly changed = new Signal<this, void>(this);
  private _links = new Map<NotebookPanel, KernelLink>();

  constructor(
    private _tracker: INotebookTracker,
    private _helpersOf: (notebook: NotebookPanel, link: KernelLink) => object[]
  ) {
    _tracker.forEach(notebook => this._watch(notebook));
    _tracker.widgetAdded.connect((_, notebook) => this._watch(notebook));
    _tracker.currentChanged.connect(() => this.changed.emit());
  }

  get notebook(): NotebookPanel | null {
    const current = this._tracker.currentWidget;
    return current && this._links.has(current) ? current : null;
  }

  get link(): KernelLink | null {
    return (this.notebook && this._links.get(this.notebook)) ?? null;
  }

  private _watch(notebook: NotebookPanel): void {
    // Two views of one notebook share a session, and a kernel takes one handler for the comm.
    const twin = [...this._links].find(
      ([other]) => other.sessionContext === notebook.sessionContext
    );
    const link = twin?.[1] ?? new KernelLink(notebook.sessionContext);
    this._links.set(notebook, link);
    link.changed.connect(this._emit, this);
    notebook.title.changed.connect(this._emit, this);
    const helpers = this._helpersOf(notebook, link);
    notebook.disposed.connect(() => {
      helpers.forEach(helper => Signal.clearData(helper));
      this._links.delete(notebook);
      if (![...this._links.values()].includes(link)) {
        link.dispose();
      }
      this.changed.emit();
    });
    this.changed.emit();
  }

  private _emit(): void {
    this.changed.emit();
  }
}

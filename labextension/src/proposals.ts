import { ISessionContext } from '@jupyterlab/apputils';
import { ICellModel } from '@jupyterlab/cells';
import { Notebook, NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { Kernel, KernelMessage } from '@jupyterlab/services';

/** The id of the cell that a cell came from. The kernel skips one that has this and the tag, and so does nbclient. */
const FROM = 'jupyter_llm_from';
/** The code as the model wrote it. A cell that differs has the user's work in it, and is never written over. */
const WRITTEN = 'jupyter_llm_code';
const TAG = 'skip-execution';
const ASKS_A_MODEL = /%llm(_fix)?(\s|$)/;

const tagsOf = (cell: ICellModel): string[] =>
  (cell.getMetadata('tags') ?? []) as string[];
const isHeld = (cell: ICellModel): boolean =>
  !!cell.getMetadata(FROM) && tagsOf(cell).includes(TAG);
const isUnedited = (cell: ICellModel): boolean =>
  cell.getMetadata(WRITTEN) === cell.sharedModel.getSource();

/** Keep a cell out of Run All until the user has run it on its own. */
export function hold(cell: ICellModel, from: string): void {
  cell.setMetadata(FROM, from);
  cell.setMetadata('tags', [...new Set([...tagsOf(cell), TAG])]);
}

function release(cell: ICellModel): void {
  cell.deleteMetadata(WRITTEN);
  const others = tagsOf(cell).filter(tag => tag !== TAG);
  cell.setMetadata('tags', others.length ? others : undefined);
}

/** Holds the cells that `-f code` and `%llm_fix` add, and keeps one for each cell that asks. */
export class Proposals {
  private _lastCode: string | null = null;
  private _isInBatch = false;

  constructor(private _panel: NotebookPanel) {
    const session = _panel.sessionContext;
    session.kernelChanged.connect(this._listen, this);
    this._listen(session);
    NotebookActions.executionScheduled.connect((_, { notebook, cell }) => {
      if (notebook === _panel.content) {
        this._onScheduled(notebook, cell.model);
      }
    }, this);
    NotebookActions.executed.connect((_, { notebook, cell }) => {
      if (notebook === _panel.content) {
        this._onExecuted(notebook, cell.model);
      }
    }, this);
  }

  private _listen(session: ISessionContext): void {
    session.session?.kernel?.anyMessage.connect(this._onMessage, this);
  }

  private _onMessage(_: unknown, { msg }: Kernel.IAnyMessageArgs): void {
    if (KernelMessage.isExecuteReplyMsg(msg) && msg.content.status === 'ok') {
      const added = msg.content.payload?.find(
        each => each.source === 'set_next_input'
      );
      this._lastCode = (added?.text as string | undefined) ?? this._lastCode;
    }
  }

  /** The cells of one command are scheduled together, from the top. */
  private _onScheduled(notebook: Notebook, cell: ICellModel): void {
    if (
      !this._isInBatch &&
      notebook.activeCell?.model === cell &&
      isHeld(cell)
    ) {
      release(cell);
    }
    this._isInBatch = true;
    window.setTimeout(() => (this._isInBatch = false));
  }

  /** By now JupyterLab has put the new cell below. */
  private _onExecuted(notebook: Notebook, asking: ICellModel): void {
    const cells = notebook.widgets.map(cell => cell.model);
    const place = cells.indexOf(asking) + 1;
    const [added, code] = [cells[place], this._lastCode];
    if (
      added?.sharedModel.getSource() !== code ||
      added.getMetadata(FROM) ||
      !ASKS_A_MODEL.test(asking.sharedModel.getSource())
    ) {
      return;
    }
    this._lastCode = null;
    const earlier = cells.filter(cell => cell.getMetadata(FROM) === asking.id);
    const same = earlier.find(cell => cell.sharedModel.getSource() === code);
    const unused = earlier.find(cell => isHeld(cell) && isUnedited(cell));
    if (!same) {
      const kept = unused ?? added;
      kept.sharedModel.setSource(code);
      kept.setMetadata(WRITTEN, code);
      hold(kept, asking.id);
    }
    if (same ?? unused) {
      this._panel.model?.sharedModel.deleteCell(place);
    }
  }
}

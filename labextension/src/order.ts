import { ICellModel, ICodeCellModel, isCodeCellModel } from '@jupyterlab/cells';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { KernelLink } from './link';

const MAGIC_LINES = /^.*%llm.*$/gm;

/** Tells the kernel the order of the code cells, which a conversation's turns then follow. */
export class CellOrder {
  private _isDue = false;

  constructor(
    private _panel: NotebookPanel,
    private _link: KernelLink
  ) {
    _link.connected.connect(this._tellSoon, this);
    _panel.model?.cells.changed.connect(this._tellSoon, this);
    // The cells that were queued behind a failure have lost their answers.
    NotebookActions.executed.connect((_, { notebook, cell, success }) => {
      const wasSkipped =
        !success && isCodeCellModel(cell.model) && isBlank(cell.model);
      if (notebook === _panel.content && wasSkipped && magicsOf(cell.model)) {
        this._tellSoon();
      }
    }, this);
  }

  /** A move is a deletion and then an insertion, and must not be told as two. */
  private _tellSoon(): void {
    if (!this._isDue) {
      this._isDue = true;
      queueMicrotask(() => {
        this._isDue = false;
        const { model, isDisposed } = this._panel;
        if (model && !isDisposed && this._link.phase === 'ready') {
          this._tell(Array.from(model.cells).filter(isCodeCellModel));
        }
      });
    }
  }

  private _tell(code: ICodeCellModel[]): void {
    const magics: Record<string, string | null> = {};
    for (const cell of code.filter(magicsOf)) {
      if (isBlank(cell)) {
        magics[cell.id] = null;
      } else if (cell.executionCount) {
        magics[cell.id] = magicsOf(cell);
      }
    }
    const cells = code.map(cell => cell.id);
    void this._link.request({ want: 'follow', cells, magics });
  }
}

function magicsOf(cell: ICellModel): string {
  return cell.sharedModel.getSource().match(MAGIC_LINES)?.join('\n') ?? '';
}

/** Whether it shows as never run, and is not about to be. */
function isBlank(cell: ICodeCellModel): boolean {
  return (
    !cell.executionCount &&
    !cell.outputs.length &&
    cell.executionState !== 'running'
  );
}

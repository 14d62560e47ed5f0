import { NotebookPanel } from '@jupyterlab/notebook';
import { KernelLink } from './link';

/** Tells the kernel the order of the cells, which a conversation's turns then follow. */
export class CellOrder {
  private _isDue = false;

  constructor(
    private _panel: NotebookPanel,
    private _link: KernelLink
  ) {
    _link.connected.connect(this._tellSoon, this);
    _panel.model?.cells.changed.connect(this._tellSoon, this);
  }

  /** A move is a deletion and then an insertion, and must not be told as two. */
  private _tellSoon(): void {
    if (!this._isDue) {
      this._isDue = true;
      queueMicrotask(() => {
        this._isDue = false;
        const { model, isDisposed } = this._panel;
        if (model && !isDisposed && this._link.phase === 'ready') {
          const cells = Array.from(model.cells, cell => cell.id);
          void this._link.request({ want: 'follow', cells });
        }
      });
    }
  }
}

import { ISessionContext } from '@jupyterlab/apputils';
import { KernelMessage } from '@jupyterlab/services';

/** Whether a kernel is running a cell. Its status cannot tell, as each click on a widget sets that too. */
export class Running {
  isRunning = false;

  constructor(
    session: ISessionContext,
    private _onChange: () => void
  ) {
    session.iopubMessage.connect(this._onMessage, this);
    session.statusChanged.connect((_, status) => {
      if (status !== 'busy' && status !== 'idle') {
        this._set(false);
      }
    }, this);
  }

  private _onMessage(_: unknown, message: KernelMessage.IMessage): void {
    const parent = message.parent_header as Partial<KernelMessage.IHeader>;
    if (
      KernelMessage.isStatusMsg(message) &&
      parent.msg_type === 'execute_request'
    ) {
      this._set(message.content.execution_state === 'busy');
    }
  }

  private _set(isRunning: boolean): void {
    this.isRunning = isRunning;
    this._onChange();
  }
}
